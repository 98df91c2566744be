import subprocess
import sys
from pathlib import Path

import jsonschema_rs


def test_every_example_runs_as_it_stands_and_its_reply_fits_the_schema(api):
    document, ran = api.get("/openapi.json").json(), 0
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            examples = {
                each["name"]: each["schema"].get("examples")
                for each in operation.get("parameters", [])
            }
            content = (
                operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            )
            for example in content.get("examples", {}).values():
                filled = path.format(
                    **{name: values[0] for name, values in examples.items() if values}
                )
                response = api.client.request(method, filled, json=example["value"])
                assert response.status_code in (200, 201), (path, response.text)
                described = operation["responses"][str(response.status_code)]
                schema = described["content"]["application/json"]["schema"]
                jsonschema_rs.validate(
                    schema | {"components": document["components"]}, response.json()
                )
                ran += 1
    assert ran >= 10
    for path, methods in document["paths"].items():
        if path.startswith("/models/{") and "get" in methods:
            filled = {each["name"]: each.get("example") for each in methods["get"]["parameters"]}
            assert api.get(path.format(**filled)).status_code == 200, path


def test_schemathesis_finds_no_server_error_and_no_reply_off_its_schema(serve, tmp_path):
    server = serve(max_iterations=1_000)
    checks = "not_a_server_error,status_code_conformance,"
    checks += "content_type_conformance,response_schema_conformance"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/openapi.json",
        f"--checks={checks}",
    ]
    options = [
        "--seed=1",
        "--max-examples=15",
        "--phases=examples,fuzzing",
        "--suppress-health-check=all",
    ]
    result = subprocess.run(command + options, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5_000:]
