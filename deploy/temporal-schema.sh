#!/bin/sh
# Creates Temporal's two databases, or brings them up to date.
set -eu

migrate() {
    versions=/etc/temporal/schema/postgresql/v12/$2/versioned
    temporal-sql-tool --db "$1" update-schema -d "$versions" && return
    temporal-sql-tool --db "$1" create
    temporal-sql-tool --db "$1" setup-schema -v 0.0
    temporal-sql-tool --db "$1" update-schema -d "$versions"
}

migrate temporal temporal
migrate temporal_visibility visibility
