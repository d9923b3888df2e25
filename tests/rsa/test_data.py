import pandas as pd
import pytest

import rsa_jax as rsa
from rsa_jax.data import read_endorsements

CLEAN = "context,prevalence,endorsed,trials\nétonné,0.1,1,2\nétonné,0.3,2,2\nnone,0.1,0,1\n"
EXPECTED = [["none", 0.1, 0, 1], ["étonné", 0.1, 1, 2], ["étonné", 0.3, 2, 2]]
TRIALS = "context,prevalence,response\nétonné,0.1,{y}\nnone,0.1,{n}\nétonné,0.3,{y}\nétonné,0.1,{n}\nétonné,0.3,{y}\n"

SAVED_AS = {
    "clean": CLEAN.encode(),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows code page": CLEAN.encode("cp1252"),
    "decomposed accents in one row": CLEAN.replace("étonné", "e\u0301tonne\u0301", 1).encode(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "spaces": CLEAN.replace(",", "  ").encode(),
    "title and empty rows": ("Study 1, final\n\n" + CLEAN.replace("2\n", "2\n,,,\n\n")).encode(),
    "header case and spacing": CLEAN.replace("prevalence,endorsed", " Prevalence , ENDORSED").encode(),
    "R's row names": "".join(f"{n or ''}{',' * bool(n)}{row}\n" for n, row in enumerate(CLEAN.split())).encode(),
    "percent signs": CLEAN.replace("0.1", "10%").replace("0.3", "30 %").encode(),
    "0 to 100": CLEAN.replace("0.1", "10").replace("0.3", "30").encode(),
    **{
        f"trials as {y}/{n}": TRIALS.format(y=y, n=n).encode()
        for y, n in [("1", "0"), ("1.0", "0.0"), ("TRUE", "False"), ("Yes", "no"), ("agree", "disagree")]
    },
}


def read(tmp_path, content, **options):
    path = tmp_path / "data.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_endorsements(path, ["context"], **options)


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, content):
    assert read(tmp_path, content).counts.to_numpy().tolist() == EXPECTED


def test_utf8_is_never_taken_for_another_encoding(tmp_path):
    assert "Laë Fôsâ-Vaçvôsî ✅" in set(read(tmp_path, CLEAN.replace("none", "Laë Fôsâ-Vaçvôsî ✅")).counts["context"])


def test_workbook_with_notes_and_a_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"about": ["pilot"]}).to_excel(book, sheet_name="notes")
        table = pd.DataFrame(EXPECTED, columns=["Context", "Prevalence", "Endorsed", "Trials"])
        table.to_excel(book, sheet_name="data", startrow=2)
    assert read_endorsements(tmp_path / "data.xlsx", ["context"]).counts.to_numpy().tolist() == EXPECTED


def test_dataframe_with_other_names_and_missing_responses_is_left_unchanged():
    table = pd.DataFrame({"p": [10, 10, 30, 30], "said": [True, None, False, True], "block": [2, 2, 10, 10]})
    before = table.copy()
    found = read_endorsements(table, ["block"], {"prevalence": "p", "response": "said"})
    assert found.counts.to_dict("list") == {
        "block": [2, 10],
        "prevalence": [0.1, 0.3],
        "endorsed": [1, 1],
        "trials": [1, 2],
    }
    assert found.notes == ("Read p as percentages, from 0 to 100.", "Left out 1 of 4 rows, which have no response.")
    pd.testing.assert_frame_equal(table, before)


def test_scale_settles_a_mixed_column(tmp_path):
    mixed = CLEAN.replace("0.3", "30")
    with pytest.raises(rsa.DataError, match=r"Row 3 of data.csv has a prevalence of 30.*mixes scales"):
        read(tmp_path, mixed)
    assert read(tmp_path, mixed, scale="percent").counts["prevalence"].tolist() == [0.001, 0.001, 0.3]
    with pytest.raises(rsa.DataError, match="Proportions end at 1"):
        read(tmp_path, mixed, scale="proportion")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + CLEAN.replace("0,1", "5,1"), "Row 6 of data.csv has 5 endorsements out of 1 trials"),
        (CLEAN.replace("endorsed,trials", "trials,endorsed"), "swapped"),
        (CLEAN.replace("prevalence", "stim_prevalence"), "no column 'prevalence'.*Did you mean 'stim_prevalence'"),
        (CLEAN.replace("trials", "n"), "no column 'trials'"),
        (CLEAN.replace("endorsed,trials", "k,n"), "or one 'response' a row"),
        (CLEAN.replace("endorsed", "prevalence"), "2 columns named 'prevalence'"),
        (CLEAN.replace("0.3", ""), "Row 3 of data.csv has no prevalence"),
        (CLEAN.replace("0.3", "-0.3"), "'-0.3' for prevalence"),
        (CLEAN.replace("2,2", "0.5,2"), "whole number"),
        (CLEAN.replace("2,2", "2,2.000"), "thousands or a decimal"),
        (CLEAN.replace(".", ","), "more cells than the header"),
        (CLEAN.replace("0.3", "0,3,,x"), "not a well-formed table"),
        (CLEAN.replace("none", "Étonné"), "Spell them alike"),
        (CLEAN.replace("none", ""), "Row 4 of data.csv has no context"),
        (TRIALS.format(y="maybe", n="no"), "Row 2 of data.csv has 'maybe' for response"),
        (TRIALS.format(y="", n="NA"), "no trials with a response"),
        (CLEAN.split()[0], "no rows of data"),
        ("", "is empty"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text or xlsx"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_bad_tables_are_named(tmp_path, content, message):
    with pytest.raises(rsa.DataError, match=message):
        read(tmp_path, content)
