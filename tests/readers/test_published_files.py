"""Tables in the forms that people publish them in."""

import gzip
import io
import struct
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from logitd.core.errors import InputError, TooLargeError
from logitd.core.limits import Limits
from logitd.readers import dates
from logitd.readers.files import file_frame
from logitd.readers.options import TableOptions
from tests.readers.test_real_files import chances, fit
from tests.readers.test_tables import TABLE
from tests.service.lifecycle.loans import codes

TEXT = TABLE.to_csv(index=False).encode()
# Three rows, written by xlwt: x is 1.5, 2 and 3; kind is é, b and b.
XLS = (Path(__file__).parent / "small.xls").read_bytes()


def zipped(files):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()


def frame_of(file, limits=None):
    return file_frame(file, TableOptions(), limits or Limits())


def left_out(result):
    return {each["column"]: each["reason"] for each in result["left_out"]}


FORMS = {
    "gzip": gzip.compress(TEXT),
    "zip": zipped({"d/": "", "d/t.csv": TEXT, "__MACOSX/._t.csv": "x", "README.txt": "Hello"}),
    "Parquet in a zip": zipped({"t.parquet": TABLE.to_parquet()}),
    "JSON lines": TABLE.to_json(orient="records", lines=True, double_precision=15).encode(),
    "a column twice": pd.concat([TABLE, TABLE[["age", "vote"]]], axis=1).to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_model_of_the_plain_file(api, form):
    assert fit(api, FORMS[form])["coefficients"] == pytest.approx(fit(api, TEXT)["coefficients"])


def test_sheet_chooses_among_the_tables_of_a_zip(api):
    file = zipped({"all/train.csv": TEXT, "all/test.csv": TABLE[:100].to_csv(index=False)})
    with pytest.raises(InputError, match=r"`sheet`.*train\.csv"):
        frame_of(file)
    assert fit(api, file, sheet="TEST.csv")["statistics"]["rows"] == 100


def test_xls_and_one_json_line_are_read():
    frame = frame_of(XLS)
    assert (frame.as_sent(0), frame.as_sent(1)) == ([1.5, 2, 3], ["é", "b", "b"])
    assert frame_of(b'{"x": 1, "kind": "a"}\n').as_sent(1) == ["a"]


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"t.csv": content})])
def test_the_limit_is_on_the_unpacked_size(pack):
    with pytest.raises(TooLargeError, match="max_body_bytes"):
        frame_of(pack(b"a,b\n" + b"1,2\n" * 10**6), Limits(max_body_bytes=10**6))


def test_an_xls_sheet_that_is_nearly_all_empty_is_refused_unread():
    whole = struct.pack("<IIHH", 0, 2**16, 0, 256)
    with pytest.raises(TooLargeError, match="stray"):
        frame_of(XLS.replace(struct.pack("<IIHH", 0, 4, 0, 2), whole))


def stata(version):
    TABLE.to_stata(sink := io.BytesIO(), version=version)
    return sink.getvalue()


REFUSED = {
    "Stata": stata(114),
    "a Stata file": gzip.compress(stata(118)),
    "SPSS": b"$FL2@(#) IBM SPSS STATISTICS\0\0",
    "SAS": b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!",
    "ARFF": b"% A comment\n\n@RELATION votes\n@attribute x numeric\n@data\n1\n",
    "damaged": gzip.compress(TEXT)[:-20],
    "another archive": gzip.compress(gzip.compress(TEXT)),
    "line 3": b'{"x": 1}\n\n{"x": \n',
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_cause(cause):
    with pytest.raises(InputError, match=cause):
        frame_of(REFUSED[cause])


def test_columns_of_one_name_that_differ_must_be_excluded(api):
    file = pd.concat([TABLE, TABLE[["age"]] + 1], axis=1).to_csv(index=False)
    refused = api.post("/fit", files={"file": file}, data={"target": "vote"})
    assert (refused.status_code, "they differ" in refused.text) == (422, True)
    assert "age" not in fit(api, file, exclude=["age"])["coefficients"]


DAY, NOON = datetime(2024, 1, 5), datetime(2024, 1, 5, 12, 30)
SPELLINGS = {
    "Jan-2024": DAY.replace(day=1),
    "2024-Jan": DAY.replace(day=1),
    "Sept 2024": DAY.replace(month=9, day=1),
    "01/2024": DAY.replace(day=1),
    "2024Q3": DAY.replace(month=7, day=1),
    "05Jan2024": DAY,
    "Friday, January 5th, 2024": DAY,
    "05JAN2024:12:30:00": NOON,
    "Fri Jan  5 12:30:00 2024": NOON,
    "Fri, 05 Jan 2024 12:30:00 GMT": NOON.replace(tzinfo=UTC),
    "[05/Jan/2024:12:30:00 +0000]": NOON.replace(tzinfo=UTC),
}


def test_dates_empty_columns_and_garbled_ids_are_left_out(api):
    ids = np.random.default_rng(0).integers(1e9, 1e12, len(TABLE)).astype(float)
    ids[[3, 50]] = 93779.52927, 537615.28476
    table = TABLE.assign(**{f"d{at}": each for at, each in enumerate(SPELLINGS)})
    table = table.assign(none="NA", PatientId=ids, wait="3 days 00:00:00", shop="Market 2024")
    table["opened_on"] = 45_292 + TABLE.index % 200
    table["date"], table["paid_to_date"] = 20_240_101 + TABLE.index % 28, table.opened_on
    assert set(left_out(fit(api, table))) == set(table) - {*TABLE, "shop", "paid_to_date"}


@pytest.mark.parametrize("text", SPELLINGS)
def test_such_dates_can_be_learned_from(text):
    assert dates.settled([text], "dates")[1] == [SPELLINGS[text]]


def test_a_length_of_time_that_is_named_is_a_number_of_days(api):
    lengths = TABLE.assign(age=pd.to_timedelta(TABLE.age, "D")).to_parquet()
    found, expected = (fit(api, each, features=["age"]) for each in (lengths, TEXT))
    assert found["coefficients"] == pytest.approx(expected["coefficients"])


def test_words_for_gaps_work_in_a_frame_and_in_a_workbook_as_in_a_csv(api):
    table = TABLE.assign(age=TABLE.age.astype(str).mask(TABLE.index % 9 == 0, "Missing"))
    fields = {"gaps": ["Missing", "#DIV/0!"], "missing": "impute"}
    model = fit(api, table.to_parquet(), **fields)
    assert model["coefficients"] == pytest.approx(fit(api, table, **fields)["coefficients"])
    with xlsxwriter.Workbook(sink := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, list(table))
        sheet.write_row(1, 0, table.iloc[0].tolist())
        sheet.write_formula(1, list(table).index("age"), "=1/0", value="#DIV/0!")
    expected = chances(api, model, table[:1].to_csv(index=False))
    assert chances(api, model, sink.getvalue()) == pytest.approx(expected)


def test_a_skipped_title_gives_its_header_row_and_a_revision_forgets_the_file(api):
    file = "Votes\n\n" + TABLE.assign(customer_id=range(len(TABLE))).to_csv(index=False)
    model = fit(api, file)
    assert "`header_row` of 2" in model["warnings"][0]["message"]
    assert fit(api, file, header_row=2)["coefficients"] == model["coefficients"]
    revised = api.ok(f"/models/{model['model_id']}/revise", thresholds={"up": 0.8, "down": 0.2})
    assert {"title_skipped", "columns_left_out"}.isdisjoint(codes(revised))


def test_zero_is_no_special_value_where_most_rows_have_it(api):
    amounts = np.arange(len(TABLE)) + 5_000.5
    mostly, seldom = (np.where(TABLE.index % 5 < zeros, 0, amounts) for zeros in (4, 1))
    assert "special_value" not in codes(fit(api, TABLE.assign(gain=mostly)))
    assert "special_value" in codes(fit(api, TABLE.assign(gain=seldom)))


def test_a_scorecard_opens_in_a_spreadsheet_as_it_was_written(api):
    years = np.where(TABLE.vote == TABLE.vote[0], "1-5", "été")
    years[::4] = years[::-1][::4].copy()
    model = fit(api, TABLE.assign(years=years), shapes={"max_bins": 4, "pairs": 0})
    card = api.get(f"/models/{model['model_id']}/scorecard", params={"format": "csv"}).content
    assert card.startswith(b"\xef\xbb\xbfkind,")
    assert {"'1-5", "été"} <= set(pd.read_csv(io.BytesIO(card)).bin)
