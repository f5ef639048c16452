"""The search attributes by which Temporal's UI and CLI can filter sessions."""

import logging

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest, ListSearchAttributesRequest
from temporalio.client import Client
from temporalio.service import RPCError

from outlast.contracts.display import SEARCH_ATTRIBUTES

_KEYWORD = IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD

logger = logging.getLogger(__name__)


async def register(client: Client) -> bool:
    """Whether workflows may set them. One that sets an attribute the server does not know is stuck."""
    try:
        if missing := await _missing(client):
            attributes = dict.fromkeys(missing, _KEYWORD)
            request = AddSearchAttributesRequest(namespace=client.namespace, search_attributes=attributes)
            await client.operator_service.add_search_attributes(request, retry=True)
            missing = await _missing(client)
    except RPCError as error:
        logger.warning("Going on without search attributes: %s", error)
        return False
    if missing:
        logger.warning("Going on without search attributes: %s must be of type Keyword", ", ".join(missing))
    return not missing


async def _missing(client: Client) -> list[str]:
    request = ListSearchAttributesRequest(namespace=client.namespace)
    known = (await client.operator_service.list_search_attributes(request, retry=True)).custom_attributes
    return [name for name in SEARCH_ATTRIBUTES if known.get(name) != _KEYWORD]
