"""Writes one object with lightkube: lightkube_write.py patch|apply JSON."""

import json
import sys

from lightkube import ApiError, Client, codecs
from lightkube.types import PatchType

verb, body = sys.argv[1], json.loads(sys.argv[2])
resource = codecs.from_dict(body)
try:
    if verb == "patch":
        Client().patch(
            type(resource), resource.metadata.name, body, patch_type=PatchType.MERGE
        )
    else:
        Client(field_manager="lightkube").apply(resource)
except ApiError as error:
    sys.exit(f"{error.status.code} {error.status.message}")
