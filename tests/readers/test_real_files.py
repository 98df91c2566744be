"""Files as people and other programs really write them."""

import csv
import io
import json
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from tests.readers.test_tables import CSV, LINES, ROWS, TABLE, workbook
from tests.service.serving.test_predict import stream

random = np.random.default_rng(0)
FEATURES = ["age", "income", "party"]
NO_FEATURES = {
    "customer_id": random.integers(0, 10**6, 300),
    "PassengerId": np.arange(300) * 3,
    "CLIENTNUM": random.integers(0, 10**9, 300),
    "Invoice No": random.permutation(10**5)[:300],
    "studentid": random.permutation(10**6)[:300],
    "SEQN": np.sort(random.permutation(10**6)[:300]),
    "rownames": random.permutation(10**6)[:300],
    "n": random.permutation(400)[:300],
    "ref": [f"P{i}" for i in range(300)],
    "ticket": [f"{'PC ' * (i % 4 == 0)}{1000 + i * 4 // 5}" for i in range(300)],
    "opened": [f"{i % 28 + 1}/01/2024" for i in range(300)],
    "note": [f"{i % 25} " + "some words " * 10 for i in range(300)],
}
REAL = {
    "amount_paid": random.permutation(10**5)[:300],
    "num_children": random.integers(0, 4, 300),
    "has_id": random.integers(0, 2, 300),
    "price_index": random.integers(100, 99_999, 300),
    "DAYS_ID_PUBLISH": -random.integers(0, 7_000, 300),
}


def fit(api, table, **fields):
    file = table.to_csv(index=False) if isinstance(table, pd.DataFrame) else table
    return api.ok("/fit", file, **{"target": "vote"} | fields)


def chances(api, model, file=None, **fields):
    return api.ok("/predict", file, model_id=model["model_id"], **fields)["probabilities"]


def parquet(table, **options):
    pq.write_table(table, sink := io.BytesIO(), **options)
    return sink.getvalue()


def with_column(name, values):
    return pa.Table.from_pandas(TABLE, preserve_index=False).append_column(name, values)


@pytest.mark.parametrize("form", ["csv", "parquet", "json"])
def test_ids_dates_and_free_text_are_left_out_and_listed(api, form):
    table = TABLE.assign(**NO_FEATURES, **REAL)
    rows = {
        "csv": {"file": table.to_csv(index=False)},
        "parquet": {"file": table.to_parquet()},
    }.get(form, {"data": table.to_dict("list")})
    for path in ("/cv", "/fit"):
        result = api.ok(path, **rows, target="vote")
        assert [each["column"] for each in result["left_out"]] == list(NO_FEATURES)
        assert "'customer_id'" in result["warnings"][0]["message"]
    assert result["features"] == [*FEATURES, *REAL]


def test_an_id_among_categories_is_left_out_and_a_column_that_only_rises_is_named(api):
    rising = np.sort(np.random.default_rng(0).permutation(10**6)[:300])
    table = TABLE.assign(who=pd.Categorical([f"c{i}" for i in range(300)]), sales=rising)
    model = fit(api, table.to_parquet())
    assert [each["column"] for each in model["left_out"]] == ["who"]
    assert "like_an_id" in [each["code"] for each in model["warnings"]]
    assert "like_an_id" not in str(fit(api, table.to_parquet(), features=["age", "sales"]))


def test_a_column_that_is_named_is_kept_and_x_is_never_thinned(api):
    table = TABLE.assign(**NO_FEATURES)
    assert fit(api, table, features=["customer_id", "opened"])["features"] == [
        "customer_id",
        "opened",
    ]
    assert "opened" in fit(api, table, categorical=["opened"])["features"]
    assert "n" in fit(api, table, splines={"n": 2})["features"]
    model = api.ok(
        "/fit",
        X=table[["n", "age"]].to_numpy().tolist(),
        feature_names=["id", "age"],
        y=table.vote.tolist(),
    )
    assert (model["features"], model["left_out"]) == (["id", "age"], [])


def test_a_table_of_counts_keeps_its_column_of_distinct_values(api):
    table = pd.DataFrame({"age": range(18, 81), "sex": [0, 1, 1] * 21, "vote": 3, "n": 9})
    assert fit(api, table, trials="n")["features"] == ["age", "sex"]


def test_one_refusal_names_every_column_at_fault(api):
    faulty = {f"c{i}": [i, 2] * 149 + [f"{i}x", 1] for i in range(8)}
    message = api.refused("/fit", TABLE.assign(**faulty).to_csv(index=False), target="vote")
    assert all(f"'{name}'" in message for name in faulty)
    assert all(word in message for word in ("'0x' in row 298", "'4x'", "`gaps`", "`exclude`"))


def test_a_byte_order_mark_is_the_answer(api):
    text = CSV.replace("middle", "é")
    for file, fields in (
        (text.encode("utf-8-sig"), {}),
        (text.encode("utf-16"), {"encoding": "gbk"}),
    ):
        model = fit(api, file, **fields)
        assert "party[é]" in model["coefficients"]
        assert "encoding_guessed" not in json.dumps(model["warnings"])


def test_an_unquoted_na_is_a_gap_among_quoted_text_and_among_truths(api):
    gaps = TABLE.index % 7 == 0
    table = TABLE.assign(party=TABLE.party.replace("left", "NA"), old=TABLE.age > 50)
    as_r = table.assign(party=table.party.mask(gaps, "gap")).to_csv(
        index=False, quoting=csv.QUOTE_NONNUMERIC
    )
    expected = fit(api, table[~gaps])["coefficients"]
    assert "party[middle]" in expected
    assert fit(api, as_r.replace('"gap"', "NA"))["coefficients"] == pytest.approx(expected)
    truths = table.assign(old=table.old.astype(object).mask(gaps, "NA"))
    assert fit(api, truths)["coefficients"] == pytest.approx(expected)
    assert None not in chances(api, fit(api, truths, missing="impute"), truths.to_csv(index=False))


@pytest.mark.parametrize(
    ("gap", "fields"),
    [
        (".", {}),
        ("None", {}),
        ("\\N", {}),
        ("-999.0", {"gaps": [-999]}),
        ("N.V.", {"gaps": "n.v."}),
    ],
)
def test_spellings_of_a_gap(api, gap, fields):
    gaps = TABLE.index % 7 == 0
    model = fit(api, TABLE.assign(age=TABLE.age.astype(str).mask(gaps, gap)), **fields)
    assert model["coefficients"] == pytest.approx(fit(api, TABLE[~gaps])["coefficients"])
    cell = -999 if gap == "-999.0" else gap
    result = api.ok(
        "/predict", model_id=model["model_id"], data=[{"age": cell, "income": 1, "party": "left"}]
    )
    assert result["unscored"][0]["reason"] == "missing value"


def test_gaps_hold_for_a_matrix_and_for_levels(api):
    model = api.ok("/fit", X=[[0], [1], [0], [1], [-9]], y=[0, 0, 1, 1, 1], gaps=[-9])
    assert (model["statistics"]["rows"], chances(api, model, X=[[-9], [1]])) == (4, [None, 0.5])
    assert "party[right]" not in fit(api, TABLE, gaps=["Right"])["coefficients"]


def test_a_value_in_another_unit_is_never_scored_as_the_same(api):
    table = TABLE.assign(
        age=TABLE.age.map("{:.0f}%".format), income=TABLE.income.map("${:,.2f}".format)
    )
    model, plain = fit(api, table), fit(api, TABLE)
    row = {"age": 40, "income": 1200, "party": "left"}
    (expected,) = chances(api, plain, data=[row])
    same = [{}, {"age": "40 %"}, {"income": "$1,200"}, {"income": "1200$"}]
    other = [{"age": 0.99}, {"age": "$40"}, {"income": "€1200"}, {"income": "12%"}]
    found = chances(api, model, data=[row | each for each in same + other])
    assert found == [pytest.approx(expected)] * 4 + [None] * 4
    assert chances(api, model, data=[row | {"age": 0.4}]) == [None]
    assert chances(api, plain, data=[row | {"age": "40%"}]) == [None]
    negative = chances(
        api, model, data=[row | {"income": each} for each in (-5, "-$5", "($5)", "$-5")]
    )
    assert negative == [pytest.approx(negative[0])] * 4
    for name, cell in (("income", "€5.00"), ("age", "0.4")):
        mixed = table.assign(**{name: [cell, *table[name][1:]]}).to_csv(index=False)
        assert "mixes the units" in api.refused("/fit", mixed, target="vote")


def test_true_is_1_and_false_is_0(api):
    truths = pd.DataFrame({"old": TABLE.age > 50, "vote": TABLE.vote == "yes"})
    tables = [truths, truths.astype(int)]
    results = [
        api.ok(
            "/predict", new.to_csv(index=False), model_id=fit(api, old)["model_id"], target="vote"
        )
        for old in tables
        for new in tables
    ]
    for result in results:
        assert result["probabilities"] == pytest.approx(results[0]["probabilities"])
        assert result["metrics"]["auc"] == results[0]["metrics"]["auc"]
    assert chances(api, fit(api, TABLE[["age", "vote"]]), data={"age": [True]}) == [None]


def test_categories_periods_and_uuids_in_parquet(api):
    table = TABLE.assign(
        party=pd.Categorical(TABLE.party, ["right", "middle", "left"], ordered=True),
        band=pd.Categorical((TABLE.age // 30).astype(int) * 10),
        month=pd.period_range("2020-01", periods=12, freq="M").repeat(25),
    )
    keys = pa.array([uuid.UUID(int=i // 2).bytes for i in range(300)], pa.uuid())
    file = parquet(pa.Table.from_pandas(table).append_column("who", keys))
    model = fit(api, file)
    assert list(model["coefficients"])[3:] == [
        "party[middle]",
        "party[left]",
        "band[10]",
        "band[20]",
        "band[30]",
    ]
    assert [each["column"] for each in model["left_out"]] == ["month", "who"]
    assert len(api.ok("/cv", file, target="vote", groups="who", time="month")["fold_accuracy"]) == 5


def test_intervals_are_described_and_those_of_pandas_are_levels(api):
    spans = with_column("span", pa.array([(1, 2, 3)] * 300, pa.month_day_nano_interval()))
    assert api.ok("/columns", stream(spans))["details"][-1]["left_out"]
    bands = TABLE.assign(band=pd.cut(TABLE.age, [0, 40, 100]))
    assert "band[40 to 100]" in fit(api, stream(pa.Table.from_pandas(bands)))["coefficients"]
    found = api.ok("/columns", bands.astype({"band": "interval"}).to_parquet())["details"][-1]
    assert found["left_out"]


def test_an_arrow_file_is_read_by_its_footer_and_half_floats_beside_doubles(api):
    model = fit(api, TABLE[["age", "income", "vote"]])
    columns = {"age": np.array([40], "float16"), "income": [1e3]}
    pyarrow.feather.write_feather(
        pa.table(columns), sink := io.BytesIO(), compression="uncompressed"
    )
    # polars writes no stream's marker before the schema at the file's start.
    file = sink.getvalue()[:8] + bytes(8) + sink.getvalue()[16:]
    expected = chances(api, model, data={"age": [40], "income": [1e3]})
    assert chances(api, model, file) == chances(api, model, stream(columns)) == expected


def test_a_level_is_the_same_in_single_precision(api):
    model = api.ok(
        "/fit", data={"dose": [0.2, 0.7] * 4}, y=[0, 1, 0, 1, 0, 0, 1, 1], categorical=["dose"]
    )
    single = np.array([0.2, 0.7], "f4")
    for rows in ({"file": stream({"dose": single})}, {"data": {"dose": single.tolist()}}):
        assert chances(api, model, **rows) == pytest.approx([0.25, 0.75])


def test_a_parquet_page_that_fails_its_checksum_is_refused(api):
    options = {"compression": "none", "write_page_checksum": True, "write_statistics": False}
    file = parquet(with_column("x", pa.array([1.25, 7.5] * 150)), **options)
    damaged = file.replace(np.float64(1.25).tobytes(), np.float64(9).tobytes())
    assert "damaged" in api.refused("/fit", damaged, target="vote")


def sheet(write):
    with xlsxwriter.Workbook(sink := io.BytesIO()) as book:
        page = book.add_worksheet()
        for number, row in enumerate(ROWS):
            page.write_row(number, 0, row)
        write(page)
    return sink.getvalue()


@pytest.mark.parametrize("column", [0, 2])
def test_an_error_cell_is_never_filled_in(api, column):
    file = sheet(lambda page: page.write_formula(2, column, "=1/0", None, "#DIV/0!"))
    assert "'#DIV/0!' in row 1" in api.refused("/fit", file, target="vote", missing="impute")
    gaps = TABLE.assign(
        age=TABLE.age.mask(TABLE.index < 9), party=TABLE.party.mask(TABLE.index > 290)
    )
    result = api.ok("/predict", file, model_id=fit(api, gaps, missing="impute")["model_id"])
    assert [(each["row"], each["reason"]) for each in result["unscored"]] == [
        (1, "the cell holds an error")
    ]


def test_merged_cells_all_have_the_value(api):
    file = sheet(lambda page: page.merge_range(1, 2, 40, 2, "middle"))
    expected = fit(api, TABLE.assign(party=TABLE.party.mask(TABLE.index < 40, "middle")))
    assert fit(api, file)["coefficients"] == pytest.approx(expected["coefficients"])


def test_a_stray_cell_far_out_is_refused_before_the_sheet_is_read(api):
    file = sheet(lambda page: page.write("Z1048576", 1))
    assert "column Z and row 1,048,576" in api.refused("/fit", file, status=413, target="vote")


def test_a_row_of_empty_cells_keeps_its_place_and_is_never_filled_in(api):
    gaps = TABLE.mask(np.eye(300, 4, dtype=bool) & [True, True, True, False])
    model = fit(api, gaps, missing="impute")
    for file in (
        "\n".join([*LINES[:2], ",,,", LINES[2], ",,,", ""]),
        workbook([*ROWS[:2], [], ROWS[2]]),
    ):
        assert [each is None for each in chances(api, model, file)] == [False, True, False]


@pytest.mark.parametrize(
    "last", ["1,2,Total,", "1,2,left,TOTAL", f"{TABLE.age.sum()},{TABLE.income.sum()},,"]
)
def test_a_row_of_totals_is_skipped_and_named(api, last):
    model = fit(api, CSV + last)
    assert model["coefficients"] == fit(api, TABLE)["coefficients"]
    assert model["warnings"][0]["code"] == "totals_skipped"


@pytest.mark.parametrize("formula", ["=SUM(A2:A301)", "=SUBTOTAL(109,[age])", "=SUM(B302:B302)"])
def test_totals_that_were_never_calculated_are_skipped(api, formula):
    rows = TABLE.drop(columns="party").assign(vote=pd.factorize(TABLE.vote)[0])
    file = workbook([list(rows), *rows.to_numpy().tolist(), [formula, 0, 0]])
    assert fit(api, file)["statistics"]["rows"] == 300 + ("B302" in formula)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("age\tsize\tvote", "car {i}\t{age}.5\t{size}\t{vote}"),
        ("age size vote", "{i} {age}.5 {size} {vote}"),
        ('"age" "size" "vote"', '"{i}" {age},5 "{size}" {vote}'),
        ('"age","size","vote"', '{age}.5,"{size}",{vote}'),
    ],
)
def test_the_forms_of_rs_write_table(api, header, row):
    sizes = ["small", '5\\" disk' if '"' in header else "large"]
    cells = [(int(age), i % 2, int(i % 3 == 0)) for i, age in enumerate(TABLE.age)]
    lines = [
        row.format(i=900 - 2 * i, age=age, size=sizes[size], vote=vote)
        for i, (age, size, vote) in enumerate(cells)
    ]
    data = [
        {"age": age + 0.5, "size": sizes[size].replace("\\", ""), "vote": vote}
        for age, size, vote in cells
    ]
    expected = fit(api, None, data=data)["coefficients"]
    assert fit(api, "\n".join([header, *lines]))["coefficients"] == expected


def test_a_row_of_codes_above_the_header_is_skipped_in_scoring_too(api):
    model = fit(api, file := "X1,X2,X3,Y\n" + CSV)
    assert chances(api, model, file) == chances(api, model, CSV)


def test_a_level_named_total_is_no_row_of_totals(api):
    table = TABLE.assign(party=TABLE.party.replace(TABLE.party.iloc[-1], "total"))
    assert fit(api, table)["statistics"]["rows"] == 300


def test_a_quoted_cell_may_have_a_line_that_looks_like_a_row(api):
    table = TABLE[["party", "vote"]].assign(
        note=["Called twice.\nPolite, busy, will call back", "ok"] * 150
    )
    assert fit(api, table, exclude=["note"])["statistics"]["rows"] == 300


def test_gaps_that_remove_a_whole_class_are_named(api):
    file = TABLE.assign(age=TABLE.age.mask(TABLE.vote == "yes")).to_csv(index=False)
    assert "every positive row has a gap, in 'age'" in api.refused("/fit", file, target="vote")


def test_long_names_and_levels_meet_their_limit(api):
    long, y = "a" + "\u0301\u0323" * 60_000, [0, 1] * 45
    assert "max_name_length" in api.refused("/fit", data={long: y}, y=y)
    assert "max_name_length" in api.refused("/fit", data={"g": [long, "b", "c"] * 30}, y=y)
    model = api.ok("/fit", data={"g": ["a", "b", "c"] * 30}, y=y)
    assert chances(api, model, data={"g": [long]}) == [None]
    crossed = {
        name: [f"{i % count}" + "x" * 900 for i in range(900)]
        for name, count in (("a", 29), ("b", 28))
    }
    assert "shorten the levels" in api.refused(
        "/fit", data=crossed, y=y * 10, interactions=[["a", "b"]]
    )


@pytest.mark.parametrize("orient", ["columns", "records"])
def test_pandas_json_is_read_as_a_file_and_as_data(api, orient):
    text, expected = TABLE.to_json(orient=orient), fit(api, TABLE)["coefficients"]
    assert fit(api, text)["coefficients"] == pytest.approx(expected)
    assert fit(api, None, data=json.loads(text))["coefficients"] == pytest.approx(expected)
