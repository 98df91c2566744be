import csv
import io

import pytest

from tests.servers import TINY


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_a_csv_reply_holds_no_formula_wherever_it_is_split(api, delimiter):
    model = api.ok("/fit", data={"g;@a\t=b\n+c": ["a", "b"] * 10, "y": TINY["y"]}, target="y")
    levels = ["zz;=7*6;", 'zz;"=7*6";', "zz; -7;", "zz,=7*6,"]
    request = {"model_id": model["model_id"], "data": {model["features"][0]: levels}}
    reply = api.post("/predict", json=request, headers={"accept": "text/csv"}).text
    cells = [cell for row in csv.reader(io.StringIO(reply), delimiter=delimiter) for cell in row]
    assert "7*6" in reply
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(("=", "+", "-", "@"))]
