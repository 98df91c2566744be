import io
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pytest
import statsmodels.formula.api as smf
import xlsxwriter

from tests.reference import voters

TABLE = voters()[:300].assign(
    income=lambda table: table.income * 1234.5,
    vote=lambda table: table.vote.map({0: "no", 1: "yes"}),
)[["age", "income", "party", "vote"]]
CSV = TABLE.to_csv(index=False)
LINES = CSV.splitlines()


@pytest.fixture(scope="module")
def expected():
    found = smf.logit(
        "vote ~ age + income + party", TABLE.assign(vote=(TABLE.vote == "yes") * 1)
    ).fit(disp=False)
    return found.params.iloc[[0, 3, 4, 1, 2]].tolist()


def workbook(*sheets, top=0):
    sink = io.BytesIO()
    with xlsxwriter.Workbook(sink) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(top + number, top, row)
    return sink.getvalue()


def feather():
    pyarrow.feather.write_feather(TABLE.astype({"party": "category"}), sink := io.BytesIO())
    return sink.getvalue()


def each_line(change):
    return "\n".join([LINES[0], *(change(i, line) for i, line in enumerate(LINES[1:]))])


ROWS = [list(TABLE), *TABLE.to_numpy().tolist()]
GERMAN = TABLE.assign(
    income=TABLE.income.map(lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,")))
)
FILES = {
    "clean": CSV,
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "spaces": CSV.replace(",", "   "),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "German thousands": GERMAN.to_csv(index=False, sep=";"),
    "English thousands": TABLE.assign(income=TABLE.income.map("{:,.1f}".format)).to_csv(
        index=False
    ),
    "byte-order mark and CRLF": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CSV.replace("\n", "\r"),
    "UTF-16": CSV.encode("utf-16"),
    "padded": CSV.replace(",", " , "),
    "quoted after padding": CSV.replace(",left,", ', "left",'),
    "title": f"Voters, 1996\nExported by hand,,,\n\n{CSV}",
    "separator hint": "sep=;\n" + CSV.replace(",", ";"),
    "empty rows": each_line(lambda i, line: line + ["", "\n", "\n,,,", "\n  "][i % 4]),
    "empty columns": "\n".join(f",{line.replace(',', ',,', 1)}," for line in LINES),
    "trailing separator": each_line(lambda i, line: line + ","),
    "named empty column": "\n".join([LINES[0] + ",notes", *(line + "," for line in LINES[1:])]),
    "letter case": each_line(lambda i, line: line if i % 3 else line.title()).replace(
        "vote", "VOTE"
    ),
    "pandas index": TABLE.set_axis(TABLE.index % 100).to_csv(),
    "blank line below the header": CSV.replace("\n", "\n\n", 1),
    "Parquet": TABLE.iloc[np.random.default_rng(0).permutation(300)].to_parquet(),
    "Arrow file": feather(),
    "R's write.table": TABLE.set_axis((TABLE.index + 1).astype(str)).to_csv(
        sep=" ", quoting=2, index_label=False
    ),
    "row names without quotes": TABLE.set_axis(TABLE.index + 1).to_csv(sep="\t", index_label=False),
    "an index saved twice": TABLE.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "JSON as pandas writes it": TABLE.to_json(),
    "JSON records": TABLE.to_json(orient="records"),
    "dollars": TABLE.assign(income=TABLE.income.map("${:,.2f}".format)).to_csv(index=False),
    "euros": GERMAN.assign(income=GERMAN.income + " €").to_csv(index=False, sep=";"),
    "percentages": TABLE.assign(age=TABLE.age.map("{:.0f}%".format)).to_csv(index=False),
    "classes with a full stop": each_line(lambda i, line: line + "." * (i % 3 == 0)),
    "a named index in Parquet": TABLE.set_axis(TABLE.age * 2).rename_axis("visit").to_parquet(),
    "Dask's index": TABLE.assign(__null_dask_index__=TABLE.index % 7).to_parquet(),
    "half floats": TABLE.astype({"age": "float16"}).to_parquet(),
    "xlsx": workbook(ROWS),
    "xlsx with a margin and a title": workbook(
        [["Voters"], [], *ROWS[:9], [], *ROWS[9:]], [["Notes"]], top=2
    ),
}


@pytest.mark.parametrize("form", FILES)
def test_ordinary_files_give_the_clean_result(api, expected, form):
    model = api.ok("/fit", FILES[form], target="vote")
    assert list(model["coefficients"]) == [
        "(intercept)",
        "age",
        "income",
        "party[middle]",
        "party[right]",
    ]
    assert list(model["coefficients"].values()) == pytest.approx(expected)
    assert (model["statistics"]["rows"], model["statistics"]["rows_dropped"]) == (300, 0)
    scored = api.ok("/predict", FILES[form], model_id=model["model_id"], target="vote")
    assert scored["metrics"]["log_loss"] == pytest.approx(model["metrics"]["log_loss"])


@pytest.mark.parametrize(
    ("encoding", "name", "level"),
    [("cp1252", "Größe", "mitte – café"), ("gbk", "年龄", "中间派"), ("utf-8", "age", "ü")],
)
def test_text_in_other_encodings(api, encoding, name, level):
    model = api.ok(
        "/fit", CSV.replace("age", name).replace("middle", level).encode(encoding), target="vote"
    )
    assert {name, f"party[{level}]"} <= model["coefficients"].keys()


def test_a_file_as_the_body(api, expected):
    response = api.post(
        "/fit?target=vote&intercept=true", content=CSV, headers={"content-type": "text/csv"}
    )
    assert list(response.json()["coefficients"].values()) == pytest.approx(expected)


THOUSANDS = (
    TABLE.astype({"age": int}).assign(income=TABLE.income.map("{:,.0f}".format)).to_csv(index=False)
)
DOUBTS = {
    "one stray comma": (
        "x,vote\n" + "12.125,no\n13.375,yes\n" * 149 + '12.125,yes\n"2,5",no\n',
        "`decimal`",
        {"decimal": ","},
    ),
    "thousands": (THOUSANDS, "`decimal`", {"decimal": "."}),
    "units row": (
        "\n".join([LINES[0], "years,dollars,,", *LINES[1:]]),
        "`skip_rows`",
        {"skip_rows": 1},
    ),
    "no header": ("\n".join(LINES[1:]), "`header`", {"header": False, "target": "x4"}),
    "stray word": (CSV.replace("\n36.0,", "\n3b,", 1), "'3b' in row 0", {"exclude": "age"}),
    "two sheets": (workbook(ROWS, ROWS[:5]), "`sheet`", {"sheet": "sheet1"}),
    "same name": (
        TABLE.assign(b=1).to_csv(index=False).replace(",b", ",age", 1),
        "2 columns are named",
        {"features": "party"},
    ),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_an_ambiguous_file_names_the_cause_and_a_field_settles_it(api, doubt):
    file, words, settled = DOUBTS[doubt]
    assert words in api.refused("/fit", file, target="vote")
    assert api.ok("/fit", file, **{"target": "vote"} | settled)["statistics"]["rows"] == 300


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (b"", "no table"),
        (LINES[0], "no rows"),
        (CSV.replace(",no\n", ',"no\n', 1), "quote in row 1 is left open"),
        (TABLE.to_json(orient="table"), "orient="),
        (CSV + "1,2\n", "row 300 has 2 cells"),
        (CSV.replace("\n", ",9\n").replace(",9", "", 1), "header has 4"),
        (TABLE.to_parquet()[:-20], "Parquet"),
        (feather()[:400], "Arrow"),
        (workbook(ROWS)[:500], "xlsx"),
        (bytes(range(256)) * 4 + b"\0", "not text"),
    ],
    ids=range(10),
)
def test_a_damaged_file_is_refused(api, file, words):
    assert words in api.refused("/fit", file, target="vote")


def test_levels_are_kept_as_typed_and_read_with_the_models_types(api):
    file = "g,y\n" + "01,1\n" * 2 + "01,0\n" * 8 + "1,1\n" * 7 + "1,0\n" * 3 + "NA,1\nNA,0\n"
    model = api.ok("/fit", file, target="y", categorical="g", reference={"g": "NA"})
    assert list(model["coefficients"]) == ["(intercept)", "g[01]", "g[1]"]
    assert api.ok("/predict", "g\n01\n", model_id=model["model_id"])[
        "probabilities"
    ] == pytest.approx([0.2])
    assert api.ok("/predict", data=[{"g": 1.0}], model_id=model["model_id"])[
        "probabilities"
    ] == pytest.approx([0.7])


def test_numbers_as_levels_sort_by_value_and_numbers_as_json_text_are_not_guessed(api):
    data = {"g": [10, 9, 10, 9, 2, 2], "y": [0, 1, 1, 0, 1, 0]}
    assert list(api.ok("/fit", data=data, target="y", categorical=["g"])["coefficients"])[1:] == [
        "g[9]",
        "g[10]",
    ]
    assert "written as text" in api.refused("/fit", data=data | {"g": list("121212")}, target="y")


def test_a_model_remembers_its_decimal_commas(api):
    model = api.ok("/fit", FILES["decimal commas"], target="vote")["model_id"]
    alone = api.ok("/predict", "age;income;party\n40;1,234;left\n", model_id=model)
    assert (
        alone["probabilities"]
        == api.ok("/predict", data=[{"age": 40, "income": 1.234, "party": "left"}], model_id=model)[
            "probabilities"
        ]
    )


GAPS = TABLE.assign(
    age=TABLE.age.mask(TABLE.index % 10 == 0), party=TABLE.party.mask(TABLE.index % 15 == 1)
)


def test_incomplete_rows_are_dropped_and_counted(api):
    file = re.sub(r"\n,", "\nN/A,", GAPS.to_csv(index=False))
    model = api.ok("/fit", file, target="vote")
    assert model["coefficients"] == pytest.approx(
        api.ok("/fit", GAPS.dropna().to_csv(index=False), target="vote")["coefficients"]
    )
    assert model["statistics"]["rows_dropped"] == 50
    assert "'age' (30), 'party' (20)" in model["warnings"][0]["message"]
    assert "row 0 has no value in 'age'" in api.refused(
        "/fit", file, target="vote", missing="error"
    )
    emptier = GAPS.assign(age=GAPS.age.mask(GAPS.index > 99))
    assert "over half" in api.refused("/fit", emptier.to_csv(index=False), target="vote")
    result = api.ok("/cv", file, target="vote", thresholds={"up": 0.5, "down": 0.5})
    assert (result["rows_unscored"], result["coverage"]) == (50, pytest.approx(250 / 300))


def test_imputation_is_the_median_with_an_indicator(api):
    model = api.ok("/fit", GAPS.to_csv(index=False), target="vote", missing="impute")
    filled = GAPS.fillna({"age": GAPS.age.median(), "party": "(missing)"}).assign(
        **{"age[missing]": GAPS.age.isna() * 1}
    )
    assert model["coefficients"] == pytest.approx(
        api.ok("/fit", filled.to_csv(index=False), target="vote", reference={"party": "left"})[
            "coefficients"
        ]
    )
    assert (
        api.ok("/predict", GAPS.to_csv(index=False), model_id=model["model_id"])["unscored"] == []
    )


def test_a_fold_learns_its_own_levels_medians_and_knots(api):
    table = GAPS.assign(fold=np.where(GAPS.index < 100, "b", "a"))
    table.loc[5, "party"] = "green"
    options = {"target": "vote", "missing": "impute", "splines": {"age": 3}}
    result = api.ok("/cv", table.to_csv(index=False), fold_ids="fold", predictions=True, **options)
    model = api.ok("/fit", table[100:].to_csv(index=False), exclude="fold", **options)
    scored = api.ok("/predict", table[:100].to_csv(index=False), model_id=model["model_id"])
    assert result["probabilities"][:100] == pytest.approx(scored["probabilities"])
    assert (result["fold_ids"][0], result["fold_results"][1]["rows"], result["rows_unscored"]) == (
        "b",
        100,
        1,
    )


def test_times_in_any_one_spelling_order_the_folds_alike(api):
    days = np.datetime64("2023-01-01") + np.random.default_rng(0).permutation(300).astype("m8[D]")

    def accuracies(spelling):
        table = TABLE.assign(on=[day.strftime(spelling) for day in days.tolist()])
        return api.ok("/cv", table.to_csv(index=False), target="vote", time="on")["fold_accuracy"]

    assert (
        accuracies("%j")
        == accuracies("%Y-%m-%d")
        == accuracies("%d.%m.%Y")
        == accuracies("%m/%d/%y %H:%M")
        == accuracies("%d %b %Y")
    )
    unclear = TABLE.assign(on=["01/02/2024", "02/01/2024"] * 150).to_csv(index=False)
    assert "the day, the month" in api.refused("/cv", unclear, target="vote", time="on")


def test_columns_lists_what_was_read(api):
    table = GAPS.assign(
        income="$" + GAPS.income.astype(str), id=GAPS.index, size=[1] * 299 + ["big"]
    )
    found = api.ok("/columns", "Voters\n\n" + table.to_csv(index=False))
    assert (found["columns"], found["rows"]) == (list(table), 300)
    assert found["labels"] == {
        "party": ["left", "middle", "right"],
        "vote": ["no", "yes"],
        "size": ["1", "big"],
    }
    age, income, party, _, identifier, size = found["details"]
    assert [(each["type"], each["gaps"]) for each in (age, party)] == [
        ("number", 0.1),
        ("category", 20 / 300),
    ]
    assert (income["unit"], income["values"][0]) == ("$", table.income[0])
    assert ("an id" in identifier["left_out"], "'big'" in size["problem"]) == (True, True)
    assert found["warnings"][0]["code"] == "title_skipped"


def test_unusable_arrow_columns_are_named(api):
    table = pa.Table.from_pandas(TABLE).append_column("odd", pa.array([b"\xff"] * 300))
    pyarrow.feather.write_feather(table, sink := io.BytesIO())
    assert "'odd'" in api.refused("/fit", sink.getvalue(), target="vote")


def test_text_that_holds_separators_and_line_breaks(api, expected):
    file = TABLE.assign(tags="a;b|c", note="one, two\nthree").to_csv(index=False)
    model = api.ok("/fit", file, target="vote", exclude=["tags", "note"])
    assert list(model["coefficients"].values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("file", "options", "scored"),
    [
        ("x1\n1.234\n\n2.345\n\n", {}, [True, False, True]),
        (",7\n", {"header": False}, [False]),
        ("?,\n3,4\n", {"header": False}, [False, True]),
        ("Title\n3,4\n", {"header": False}, [True]),
        ("x1 y\n1 0\n", {}, [True]),
    ],
)
def test_predictions_stay_in_line_with_the_files_rows_and_columns(api, file, options, scored):
    model = api.ok("/fit", X=[[0], [1], [0], [1]], y=[0, 0, 1, 1])["model_id"]
    result = api.ok("/predict", file, model_id=model, **options)
    assert [each is not None for each in result["probabilities"]] == scored


def test_months_and_timestamps_order_the_folds(api):
    months = pd.date_range("2021-01-01", periods=300, freq="MS", unit="ns") + pd.Timedelta(1)

    def folds(file):
        return api.ok("/cv", file, target="vote", time="on", folds=2, predictions=True)["fold_ids"]

    in_order = [None] * 100 + [0] * 100 + [1] * 100
    assert folds(TABLE.assign(on=months).to_parquet()) == in_order
    for spelling in ("%m.%Y", "%b %Y"):
        assert folds(TABLE.assign(on=months.strftime(spelling)).to_csv(index=False)) == in_order


def test_a_spelling_that_could_be_either_of_two_levels_is_unseen(api):
    data = {"g": ["ab", "AB"] * 4, "y": [0, 0, 1, 1] * 2}
    model = api.ok("/fit", data=data, target="y", categorical=["g"])["model_id"]
    result = api.ok("/predict", model_id=model, data={"g": ["ab", "AB", "Ab"]})
    assert [each["row"] for each in result["unscored"]] == [2]


def test_ids_that_differ_only_as_text_stay_apart(api):
    table = TABLE.assign(fold=["01", "1", "2"] * 100).to_csv(index=False)
    assert len(api.ok("/cv", table, target="vote", fold_ids="fold")["fold_accuracy"]) == 3
