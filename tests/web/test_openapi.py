"""Requests made up from the OpenAPI description get answers that fit it, and never a 500."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Most requests go to a real collection and a real key, so that they get past a 404.
CONFIGURATION = """
[dictionaries]
keys = { values = ["Jack", "Mary", "Jim"] }
attributes = { values = ["fever", "cough", "gender=F"] }
measures = { values = ["mixed", "hamming", "tversky(0.7,0.3)"] }

[parameters]
"path.name" = "patients"
"body.key" = { dictionary = "keys", probability = 0.7 }
"body.a" = { dictionary = "keys", probability = 0.9 }
"body.b" = { dictionary = "keys", probability = 0.9 }
"body.attribute" = { dictionary = "attributes", probability = 0.8 }
"body.measure" = { dictionary = "measures", probability = 0.8 }

[[operations]]
include-operation-id = "drop_collection"
parameters = { "path.name" = "another" }
"""


@pytest.mark.parametrize(
    ("phases", "examples"), [("fuzzing", 6), pytest.param("coverage,fuzzing", 150, marks=pytest.mark.soak)]
)
def test_the_api_keeps_to_its_description(service, patients, tmp_path, phases, examples):
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/api/openapi.json"]
    command += ["--header", f"Authorization: Bearer {service.token}", "--checks", CHECKS, "--phases", phases]
    command += ["--seed", "1", "--max-examples", str(examples), "--generation-database", "none", "--no-color"]
    environment = os.environ | {"NO_PROXY": "127.0.0.1"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    print(result.stdout, result.stderr)
    assert result.returncode == 0
