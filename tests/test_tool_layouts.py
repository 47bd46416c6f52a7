"""One small table in the layouts that solvers and instruments write."""

import numpy as np
import pytest

from bpfast import InputError, read_table

VALUES = np.column_stack(
    [np.arange(1, 9) / 4, *np.random.default_rng(0).uniform(-9, 90, (2, 8)).round(3)]
)
XYZ, UNNAMED = ["t", "lift", "drag"], ["column1", "column2", "column3"]


def rows(form="{:10.3f} {:10.3f} {:10.3f}", part=slice(None)):
    return "".join(form.format(*row) + "\n" for row in VALUES[part])


HALVES = slice(4), slice(4, 8)
CSV, TSV = rows("{},{},{}"), rows("{}\t{}\t{}")
LOG = "units lj\nCreated 4000 atoms\n  1 by 2 by 2 grid\nMemory use = 3.2 | 3.2 | 3.2 Mbytes\n"
LAYOUTS = {
    "quoted names in brackets": (
        '"report-def-0"\n"Time Step" "lift etc.."\n("Time Step" "lift" "flow-time")\n' + rows(),
        ["Time Step", "lift", "flow-time"],
    ),
    "labels above a key": (
        '(title "Wall flux")\n(labels "t" "lift" "drag")\n\n((xy/key/label "line-1")\n'
        + TSV
        + ")\n",
        XYZ,
    ),
    "padded csv": ("     t,   lift,   drag\n" + rows("{:13.5E},{:13.5E},{:13.5E}"), XYZ),
    "sections": (
        "\n[Name]\nPlane 1\n\n[Data]\nX [ m ], Y [ m ], p [ Pa ]\n" + CSV,
        ["X [ m ]", "Y [ m ]", "p [ Pa ]"],
    ),
    "commented csv": (
        "% Model,a.mph\n% Nodes,8\n% Length unit,m\n% x,y,T (K)\n" + CSV,
        ["x", "y", "T (K)"],
    ),
    "names with cases": (
        "% Model: a.mph\n% x (m) T (K) @ t=0, p=2 T (K) @ t=1, p=2\n" + rows(),
        ["x (m)", "T (K) @ t=0, p=2", "T (K) @ t=1, p=2"],
    ),
    "padded tabs": (
        "# Force coefficients\n# dragDir : (1 0 0)\n#\n# t   \tlift   \tdrag\n" + TSV,
        XYZ,
    ),
    "a mark in its own cell": ("#\tt\tlift\tdrag\n" + TSV, XYZ),
    "spaced names over tabs": ("# t lift drag\n" + TSV, XYZ),
    "spaced names over commas": ("# t lift drag\n" + CSV, XYZ),
    "commas over spaces": ("# t, lift, drag\n" + rows(), XYZ),
    "a vector": ("# t \t(lift drag)\n" + rows("{}\t({} {})"), XYZ),
    "lists": ("t,lift,drag\n" + rows("[{}, {}, {}]"), XYZ),
    "probes": ("# Probe 0 (0 0 1)\n# Probe 1 (0 1 1)\n#  Probe  0  1\n#  Time\n" + rows(), UNNAMED),
    "variables and a zone": (
        'TITLE = "Wing"\nVARIABLES = "t", "lift", "drag"\nZONE T="a", I=8, F=POINT\n' + rows(),
        XYZ,
    ),
    "a variable to a line": (
        'TITLE = "Wing"\nVARIABLES = "t"\n"lift"\n"drag"\nZONE T="a"\n I=8, J=1, K=1\n'
        " DT=(SINGLE SINGLE SINGLE )\n" + rows(),
        XYZ,
    ),
    "bare variables": ("variables = t, lift, drag\nzone i=8 f=point\n" + rows(), XYZ),
    "variables over commas": ('VARIABLES = "t","lift","drag"\n' + CSV, XYZ),
    "two zones": (
        'VARIABLES = t lift drag\nZONE T="a", I=4\n'
        + rows(part=slice(4))
        + 'ZONE T="b", I=4\n'
        + rows(part=slice(4, 8)),
        XYZ,
    ),
    "a log": (
        LOG + "t lift drag\n" + rows() + "Loop time of 0.5 on 4 procs for 100 steps\n\n"
        "Performance: 58.1 tau/day, 134.5 timesteps/s\n99.8% CPU use with 4 MPI tasks\n\n"
        "Section |  min time  |  avg time\n--------------------\n"
        + "Pair    | 0.31 | 0.32\n" * 9
        + "Histogram: 1 0 0 2 0 1\nTotal # of neighbors = 1512\nTotal wall time: 0:00:01\n",
        XYZ,
    ),
    "a warning among the rows": (
        "t lift drag\n"
        + rows(part=slice(4))
        + "WARNING: Bond too long (fene.cpp:90)\n"
        + rows(part=slice(4, 8)),
        XYZ,
    ),
    "pages": (
        "".join(
            f" PAGE {k}\n\n  t  lift  drag\n  [s]  [N]  [N]\n"
            + rows(part=slice(4 * k, 4 * k + 4))
            + "\n"
            for k in (0, 1)
        ),
        XYZ,
    ),
    "a listing with extremes": (
        " PRINT U NODAL SOLUTION PER NODE\n\n  LOAD STEP=     1  SUBSTEP=     1\n\n"
        "     t    lift    drag\n"
        + rows()
        + "\n MAXIMUM ABSOLUTE VALUES\n NODE      3     5\n VALUE   80.1  70.2\n",
        XYZ,
    ),
    "plot commands": (
        '# made today\n@    title "Wing"\n@    xaxis  label "t"\n@ s0 legend "lift"\n' + rows(),
        UNNAMED,
    ),
    "a legend": ("# 1  t  Time.\n# 2  lift  Lift.\n# 3  drag  Drag force.\n" + rows(), XYZ),
    "numbered columns": ("# Column 1: t\n# Column 2: lift\n# Column 3: drag\n" + rows(), XYZ),
    "a count above": ("8 3\n" + rows(), UNNAMED),
    "a sentence above": ("# Drag of wing\n" + rows(), UNNAMED),
    "a title above names": ("Wind tunnel runs\nt lift drag\n" + rows(), XYZ),
    "too few names": ("# Wind tunnel runs\n# t forces\n" + rows(), UNNAMED),
    "units beside names": ("t [s] lift [N] drag [N]\n" + rows(), ["t [s]", "lift [N]", "drag [N]"]),
    "units below names": ("  t   lift  drag\n (s)  (N)   (N)\n ---  ----  ----\n" + rows(), XYZ),
    "some units": ("  t   lift  drag\n      (N)   (N)\n" + rows(), XYZ),
    "a polar": (
        " Calculated polar for: NACA 0012\n\n 1 1 Reynolds number fixed\n\n xtrf =   1.000 (top)\n"
        " Mach =   0.000     Re =     1.000 e 6\n\n  t  lift  drag\n ------ ------ ------\n"
        + rows(),
        XYZ,
    ),
    "full fields": ("t lift drag\n" + rows("{: .5E}{: .5E}{: .5E}"), XYZ),
    "a drawn table": (
        "+---+---+---+\n| t | lift | drag |\n+===+===+===+\n"
        + rows("| {} | {} | {} |")
        + "+---+---+---+\n",
        XYZ,
    ),
    "a long preamble": (
        "".join(f"# gain {k} 0.5 2\n" for k in range(450)) + "t lift drag\n" + rows(),
        XYZ,
    ),
    "a scope's settings": (
        "Model,MSO54\nFirmware,1.8\n\nPoint Format,Y\nHorizontal Units,s,s\n"
        "Sample Interval,4e-9,4e-9\n"
        "Record Length,8,8\nLabel,,\nt,lift,drag\n" + CSV,
        XYZ,
    ),
    "numbered channels": ("x-axis,1,2\nsecond,Volt,Volt\n" + CSV, ["x-axis", "1", "2"]),
    "a logger": (
        '"TOA5","site","CR1000","1234","Std.32"\n"t","lift","drag"\n"s","N","N"\n"","Avg","Avg"\n'
        + CSV,
        XYZ,
    ),
    "settings with colons": (
        "Device:;K2400\nRate:;10;Hz\nPoints:;8;\n\nt;lift;drag\ns;N;N\n"
        + rows("{};{};{}").replace(".", ","),
        XYZ,
    ),
    "two header blocks": (
        "Measurement\t\nSeparator\tTab\n***End***\t\n\t\nChannels\t2\t\t\n"
        "Samples\t8\t8\t\nUnit\tN\tN\t\n"
        "X0\t0,0E+0\t0,0E+0\t\nDelta_X\t0,25\t0,25\t\n***End***\t\t\t\nt\tlift\tdrag\tComment\n"
        + TSV.replace(".", ","),
        XYZ,
    ),
    "a spectrum": (
        "Date: Tue Mar 09\nIntegration time (s): 0.1\n>>>>>Begin Data<<<<<\n"
        + TSV
        + ">>>>>End Data<<<<<\n",
        UNNAMED,
    ),
    "an option line": (
        "! made by a network analyser\n# GHz S MA R 50\n!t lift drag\n" + rows(),
        XYZ,
    ),
    "fields": ("#! FIELDS: t lift drag\n#! SET min 0\n" + rows(), XYZ),
    "fields without a colon": (
        "#! FIELDS t lift drag\n#! SET min_t 0.25\n#! SET a b\n" + rows(),
        XYZ,
    ),
    "a plot's type": ("# made today\n@TYPE xy dy\n" + rows(), UNNAMED),
    "commas within names": ("% t (s)      T (K), Point: 1 T (K), Point: 2\n" + rows(), UNNAMED),
    "a quoted mark is a name": ('"#","lift","drag","event"\n' + rows("{},{},{},"), ["#", *XYZ[1:]]),
    "a space after each sign": ("t,lift,drag\n" + rows("+ {},{},{}"), XYZ),
    "commas and spaces below spaced names": ("t lift drag\n" + rows("{}, {}, {}"), UNNAMED),
    "a form feed": (
        "t\tlift\tdrag\n" + "\f\n".join(rows("{}\t{}\t{}", half) for half in HALVES),
        XYZ,
    ),
    "counts above each step": (
        "# Timestep Rows\n# t lift drag\n" + "".join("1000 4\n" + rows(part=h) for h in HALVES),
        XYZ,
    ),
    "two runs in a log": (
        "".join(
            f"run 500\nt lift drag\n{rows(part=h)}Loop time of 0.5 on 4 procs\n\n" for h in HALVES
        ),
        XYZ,
    ),
    "a header for each segment": (
        "".join(
            "Channels\t2\t\nSamples\t4\t4\nX0\t0.0E+0\t0.0E+0\n***End***\t\t\nt\tlift\tdrag\n"
            + rows("{}\t{}\t{}", half)
            + "\n"
            for half in HALVES
        ),
        XYZ,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(tmp_path, layout):
    text, names = LAYOUTS[layout]
    (tmp_path / "out.dat").write_text(text)
    frame = read_table(tmp_path / "out.dat")
    assert list(frame) == names
    assert all(dtype.kind == "f" for dtype in frame.dtypes)
    np.testing.assert_array_equal(frame, VALUES)


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize(
    ("above", "rival"),
    [
        ("t|lift|drag\n# measured|by|Smith\n", None),
        ("# measured|by|Smith\nt|lift|drag\n", None),
        ("# t|lift|drag\n# generated|by|solver\n", ["generated", "by", "solver"]),
        ("# t|lift|drag\n# sec|kelvin|pascal\n", ["sec", "kelvin", "pascal"]),
    ],
)
def test_a_comment_does_not_replace_the_names(tmp_path, separator, above, rival):
    path = tmp_path / "out.dat"
    path.write_text((above + rows("{}|{}|{}")).replace("|", separator))
    frame = read_table(path)
    assert list(frame) == XYZ
    np.testing.assert_array_equal(frame, VALUES)
    doubt = "took the names from row 1, but row 2 fits as well; header_row=2 chooses that one"
    assert frame.attrs["notes"][1:] == ([doubt] if rival else [])
    if rival:
        assert list(read_table(path, header_row=2)) == rival


def test_a_title_of_as_many_words_as_columns_is_noted(tmp_path):
    path = tmp_path / "out.dat"
    path.write_text("Wind tunnel results\nt lift drag\n" + rows())
    frame = read_table(path)
    assert list(frame) == XYZ
    assert "row 1 fits as well; header_row=1" in frame.attrs["notes"][-1]
    assert list(read_table(path, header_row=1)) == ["Wind", "tunnel", "results"]


@pytest.mark.parametrize(
    ("above", "offer"),
    [
        ("# Forces\n# Time forces(pressure viscous) moment(pressure viscous)\n", ""),
        ("t lift drag\nas they were measured last week\n", "; header_row points to one"),
    ],
)
def test_header_row_is_offered_only_if_a_row_would_fit(tmp_path, above, offer):
    path = tmp_path / "out.dat"
    path.write_text(above + rows())
    assert read_table(path).attrs["notes"][-1] == "found no row of 3 names" + offer
    if offer:
        assert list(read_table(path, header_row=1)) == XYZ


ZONE = 'VARIABLES = "t", "lift", "drag"\nZONE N=8, {}\n'


@pytest.mark.parametrize(
    "below",
    [
        "".join(f"{k} {k + 1} {k + 2}\n" for k in range(1, 7)),
        "".join(f"{k} {k + 1} {k + 2} {k + 3}\n" for k in range(1, 6)),
        "Loop time of 0.5 on 4 procs\n\nrun 500\nt volume density\n" + rows(),
    ],
    ids=["triangles", "quadrilaterals", "a run with other names"],
)
def test_what_follows_a_table_is_not_joined_to_it(tmp_path, below):
    path = tmp_path / "out.dat"
    path.write_text(ZONE.format("F=FEPOINT") + rows("{} {} {}") + below)
    with pytest.raises(InputError, match="starts another table") as caught:
        read_table(path)
    frame = read_table(path, cells=f"1:{caught.value.row - 1}")
    assert list(frame) == XYZ
    np.testing.assert_array_equal(frame, VALUES)


@pytest.mark.parametrize("packing", ["F=BLOCK", "DATAPACKING = block", "F=FEBLOCK"])
def test_one_variable_after_another_is_not_read_as_rows(tmp_path, packing):
    path = tmp_path / "out.dat"
    path.write_text(
        ZONE.format(packing) + "".join("{} {} {}\n".format(*r) for r in VALUES.T.reshape(-1, 3))
    )
    with pytest.raises(InputError, match="POINT"):
        read_table(path)
