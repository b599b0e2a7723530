"""Checks each line of input against the published OCSF schema, and prints its class."""

import json
import sys
from functools import cache

from jsonschema import Draft202012Validator
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema


@cache
def validator(version, class_uid, profiles):
    schema = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=version))
    name = schema.lookup_class_name_from_uid(class_uid=class_uid) if class_uid else "base_event"
    return name, Draft202012Validator(
        schema.get_class_schema(class_name=name, profiles=list(profiles))
    )


failed = False
for line in sys.stdin:
    event = json.loads(line)
    metadata = event["metadata"]
    name, checker = validator(metadata["version"], event["class_uid"], tuple(metadata["profiles"]))
    for error in checker.iter_errors(event):
        print(metadata["event_code"], error.json_path, error.message[:300], file=sys.stderr)
        failed = True
    print(metadata["event_code"], name, event["activity_id"], event.get("action_id", "-"))
sys.exit(failed)
