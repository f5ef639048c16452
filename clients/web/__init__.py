"""The web app: plain files, served as they are."""
