"""The dashboard's routes."""

from fastapi import APIRouter

from fleetcap.server.dashboard.assets import serve_asset

router = APIRouter(include_in_schema=False)
router.add_api_route("/static/{name}", serve_asset)
