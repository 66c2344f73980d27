"""Uses `fleet_api`, which openapi-python-client generated. Takes a server's URL and a token."""

import io
import json
import sys

from fleet_api import AuthenticatedClient, models
from fleet_api.api.agents import report_profile, send_heartbeat
from fleet_api.api.catalog import set_overlay
from fleet_api.api.exports import export_hosts
from fleet_api.api.hosts import get_host
from fleet_api.api.imports import import_file
from fleet_api.api.predictions import predict
from fleet_api.api.queries import find_hosts, find_names
from fleet_api.types import File

url, token = sys.argv[1:]
client = AuthenticatedClient(url, token)

b200 = models.Gpu(vendor="nvidia", name="NVIDIA B200", memory_bytes=192_265_846_784)
labels = models.ProfileLabels.from_dict({"rack": "a1"})
receipt = report_profile.sync(
    client=client, body=models.Profile(name="new", labels=labels, gpus=[b200])
)
beat = send_heartbeat.sync_detailed("new", client=client, body=models.Heartbeat(receipt.digest))
page = find_hosts.sync(client=client, q="nvfp4", include=[models.LeftOut.STALE])
gemm = models.GemmWorkload(m=8192, n=8192, k=8192, dtype="bf16")
ranking = predict.sync(client=client, body=models.PredictRequest(workload=gemm))
hostlist = export_hosts.sync(models.ExportHostsFormat.HOSTLIST, client=client, q="nvfp4")
imported = import_file.sync(client=client, body=File(io.BytesIO(b'{"name": "from-file"}')))
overlay = set_overlay.sync(client=client, body=File(io.BytesIO(b"# nothing yet")))
misspelt = find_names.sync(client=client, q="fp8 and nvpf4")
missing = get_host.sync("nobody", client=client)
refused = find_names.sync(client=AuthenticatedClient(url, "wrong"))

seen = {
    "heartbeat": beat.status_code,
    "matches": [[host.name, host.labels["rack"], host.gpus[0].memory_bytes] for host in page.hosts],
    "profile": get_host.sync("new", client=client).profile.gpus[0].name,
    "ranking": [[result.host, result.flops] for result in ranking.results],
    "hostlist": hostlist,
    "imported": imported.added,
    "overlay": overlay.text,
    "errors": [[problem.status, problem.code] for problem in (misspelt, missing, refused)],
    "place": [misspelt.place.start, misspelt.place.end],
}
print(json.dumps(seen))
