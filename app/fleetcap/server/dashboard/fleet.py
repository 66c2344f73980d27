"""The page of hosts that match a query."""

from functools import partial
from typing import get_args

from fastapi import Request, Response

from fleetcap.query.errors import QueryError
from fleetcap.query.evaluate import LeftOut
from fleetcap.server.dashboard.facets import facets_of
from fleetcap.server.dashboard.queries import completions, without
from fleetcap.server.dashboard.rendering import page
from fleetcap.server.parameters import InventoryDep
from fleetcap.server.routes.queries import explain_fleet, find_hosts

_PAGE_SIZE = 50

_EXAMPLES = (
    "nvfp4 and block_scaled_mma",
    "count(fp8_mma and gpu.memory >= 80GB) >= 8",
    "gpu.driver < 570",
    'runs("8.0 9.0a")',
)


async def fleet_page(
    request: Request, inventory: InventoryDep, q: str = "", cursor: str = ""
) -> Response:
    fleet = inventory.fleet
    asked = request.query_params.getlist("include")
    include: list[LeftOut] = [reason for reason in get_args(LeftOut) if reason in asked]
    show = partial(
        page,
        request,
        "fleet.html",
        q=q,
        include=include,
        cursor=cursor,
        words=completions(fleet.language),
        examples=_EXAMPLES,
        size=len(fleet),
    )
    try:
        query = fleet.language.parse(q)
    except QueryError as error:
        return show(error)
    if not len(fleet):
        return page(request, "first_host.html", server=str(request.base_url).rstrip("/"))
    listing = await find_hosts(inventory, query, include, _PAGE_SIZE, cursor)
    if not listing.total:
        explanation = await explain_fleet(inventory, query)
        return show(listing=listing, explanation=explanation, without=partial(without, query))
    return show(listing=listing, facets=await facets_of(inventory, q, query, include))
