"""The dashboard's routes."""

from fastapi import APIRouter

from fleetcap.server.dashboard.assets import serve_asset
from fleetcap.server.dashboard.catalog import catalog_page
from fleetcap.server.dashboard.fleet import fleet_page
from fleetcap.server.dashboard.host import host_page
from fleetcap.server.dashboard.predict import predict_page

router = APIRouter(include_in_schema=False)
router.add_api_route("/", fleet_page)
router.add_api_route("/hosts/{name}", host_page)
router.add_api_route("/predict", predict_page)
router.add_api_route("/catalog", catalog_page)
router.add_api_route("/static/{name}", serve_asset)
