"""Find the names, members and parameters that a release's user docs show.

Most come from the API reference as `mkdocs` renders it, and from the imports in the other pages.
The two tables here add what those pages say in prose or show by example.
"""

import html
import inspect
import re
import subprocess
import sys
from importlib import import_module

import attrs

from tests.release import surface

USER_PAGES = ["README.md", "docs/guides/*.md", "docs/reference/*.md", "docs/tutorial/*.md"]
# The docs say that these modules also have some of the names of the API reference.
SECOND_HOMES = [
    "verified_knn",
    "verified_knn.distributed",
    "verified_knn.reference",
    "verified_knn.robustness.measures",
]

# How the docs call what has no signature in the API reference. A parameter before `/` is shown by
# its place alone, and a default of `...` is not stated.
CALLS = {
    "BlackBoxKernel": lambda pool, bandwidth=0.1: None,
    "BlackBoxNet": lambda pool, hidden=(20, 10), *, epochs=..., rounds=2, augment_step=...: None,
    "Direct": lambda n_enemies=1: None,
    "HardLabel": lambda iterations=1000, *, starts=...: None,
    "KernelSubstitute": lambda bandwidth=0.1, steps=1, *, step_size=...: None,
    "PapernotTree": lambda offset=0.001: None,
    "ProjectedGradient": lambda steps=10, *, step_size=...: None,
    "RegionBased": lambda *, n_regions=..., time_limit=2.0: None,
    "Bracket": lambda lower, upper: None,
    "RadiusGraph": lambda starts, rows, distances: None,
    "Executable": lambda command: None,
    "Node": lambda axis, point, left, right: None,
    "SparseVectors": lambda rows, /, width: None,
    "cosine_is_determined": lambda K, rows, query, outcome, /: None,
    "cosine_key": lambda query, row, /: None,
    "cosine_nearest_rows": lambda K, rows, query, /: None,
    "cosine_within": lambda query, row, r, /: None,
    "check_prediction": lambda index, claim, /: None,
    "check_vote_radius": lambda data, claim, /: None,
    "make_index": lambda data, cuts, /: None,
    "no_repeats": lambda numbers, /: None,
    "option": lambda value, /: None,
    "PredictionRecord": lambda question, /, *, neighbors, distances, voted: None,
    "QuestionRecord": lambda metric, /, *, query, finer, left_out: None,
    "RadiusRecord": lambda a, b, c, d, e, f, g, h, /: None,
    "TrainingRecord": lambda width, scale, cells, labels: None,
    "VoteRadiusRecord": lambda a, b, c, d, e, f, g, /: None,
}

# The guides promise that the estimators and the defenses follow scikit-learn's conventions.
_FITTED = ["n_features_in_", "feature_names_in_"]
_ESTIMATOR = [*_FITTED, "index_"]
_DEFENSE = [*_FITTED, "classes_", "fit", "predict", "predict_proba", "score"]
_ATTACKS = ["BlackBoxKernel", "BlackBoxNet", "Direct", "HardLabel", "KernelSubstitute"]
_ATTACKS += ["PapernotTree", "ProjectedGradient", "RegionBased"]
_DEFENSES = ["ATNN", "ATNNAll", "AdversarialTraining", "ConfidentLabel", "LargeKClassifier"]
_DEFENSES += ["PrunedClassifier", "ROptimalClassifier", "RobustNN"]

# The members that the docs use, beyond those that the API reference lists under their class.
MEMBERS = {
    "VerifiedKNNClassifier": _ESTIMATOR,
    "VerifiedKNNRegressor": [*_ESTIMATOR, "score"],
    "VerifiedKNNTransformer": [*_ESTIMATOR, "fit_transform"],
    "VerifiedNearestNeighbors": _ESTIMATOR,
    "VerifiedRadiusNeighborsClassifier": [*_ESTIMATOR, "label_codes_"],
    "VerifiedRadiusNeighborsRegressor": [*_ESTIMATOR, "targets_", "score"],
    "VerifiedRadiusNeighborsTransformer": [*_ESTIMATOR, "fit_transform"],
    **{name: ["run", "sweep"] for name in _ATTACKS},
    **dict.fromkeys(_DEFENSES, _DEFENSE),
    "KNNIndex": ["__len__"],
    "Answer": ["rows", "label", "determined"],
    "Bracket": ["lower", "upper"],
    "Case": ["K", "metric"],
    "Node": ["axis", "point", "left", "right"],
    "Report": ["conforms"],
    "Trial": ["n_kept", "accuracy", "astuteness_lower"],
    "Violation": ["clause", "rows"],
}


def documented_names(source, scratch):
    """Describe each name that the user docs in the folder `source` show, by its `module:name`.

    An entry has those of these keys for which the docs show something:

    - `also`: other places from which the name is imported.
    - `parameters`: as `surface.parameters` lists them.
    - `bases`: the classes by which an exception is caught, or `tuple` for one that is unpacked.
    - `methods`: the parameters of each method whose signature is shown.
    - `members`: the other attributes and methods.
    """
    sections = _api_sections(source, scratch)
    names = {}
    for heading, section in sections.items():
        module, _, name = heading.rpartition(".")
        is_member = module in sections and not _is_module(module)
        if not is_member and "doc-module-name" not in section:
            names[f"{module}:{name}"] = _describe(f"{module}:{name}", sections)
    for path in [*_second_homes(names), *_imported_in_pages(source)]:
        if path in names:
            continue
        if home := _home_among(names, path):
            names[home]["also"] = sorted({*names[home].get("also", []), path})
        else:
            names[path] = _describe(path, sections)
    return names


def _api_sections(source, scratch):
    """Build the site, and return the HTML under each heading of its API page by dotted name."""
    site = scratch / "site"
    build = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", site]
    subprocess.run(build, cwd=source, check=True)
    [page] = site.rglob("api.html")
    pieces = re.split(r'<h\d id="(verified_knn[\w.]*)"', page.read_text(encoding="utf-8"))
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


def _is_module(dotted):
    try:
        import_module(dotted)
    except ImportError:
        return False
    return True


def _describe(path, sections):
    """Return the entry of `documented_names` for one name, without `also`."""
    thing, heading = surface.resolve(path), path.replace(":", ".")
    name, section = path.partition(":")[2], sections.get(heading, "")
    entry = {}
    if callable(thing) and 'class="doc-signature' in section:
        entry["parameters"] = surface.parameters(thing)
    elif name in CALLS:
        entry["parameters"] = surface.parameters(CALLS[name])
    if not inspect.isclass(thing):
        return entry

    methods, members = {}, {*_listed_attributes(section), *MEMBERS.get(name, [])}
    for other in sections:
        owner, _, member = other.rpartition(".")
        if owner == heading and not member.startswith("_"):
            if callable(getattr(thing, member)):
                methods[member] = surface.parameters(getattr(thing, member))
            else:
                members.add(member)
    if attrs.has(thing) and name not in CALLS:  # its docstring names its fields in prose
        quoted = " ".join(re.findall(r"<code>([^<]*)</code>", section))
        members.update(attrs.fields_dict(thing).keys() & re.findall(r"\w+", quoted))
    shown = {"bases": _bases(thing, section), "methods": methods, "members": sorted(members)}
    return entry | {key: value for key, value in shown.items() if value}


def _text(markup):
    return html.unescape(re.sub(r"<.*?>", "", markup, flags=re.DOTALL))


def _listed_attributes(section):
    """Return the names in the "Attributes" list of a class's section."""
    listing = section.partition("Attributes:</span>")[2].partition("</ul>")[0]
    return [_text(name) for name in re.findall(r"<b><code>(.*?)</code></b>", listing)]


def _bases(kind, section):
    """Name the bases that the section shows, and that a program can lean on without subclassing."""
    shown = _text(section.partition("Bases:")[2].partition("</p>")[0]).strip()
    if shown == "NamedTuple":
        return ["tuple"]
    return shown.split(", ") if issubclass(kind, Exception) else []


def _second_homes(names):
    """Yield each `module:name` under which one of `SECOND_HOMES` offers a documented name."""
    for module in map(import_module, filter(_is_module, SECOND_HOMES)):
        defined = [
            name
            for name, thing in vars(module).items()
            if getattr(thing, "__module__", None) == module.__name__
        ]
        offered = (f"{module.__name__}:{name}" for name in getattr(module, "__all__", defined))
        yield from [path for path in offered if _home_among(names, path)]


def _home_among(names, path):
    """Return the key of `names` that is the same name in another module, or None."""
    name, thing = path.partition(":")[2], surface.resolve(path)
    same = (it for it in names if it.endswith(f":{name}") and surface.resolve(it) is thing)
    return next(same, None)


def _imported_in_pages(source):
    """Yield each `module:name` that the user docs import, or use from a module that they import."""
    for page in sorted(page for pattern in USER_PAGES for page in source.glob(pattern)):
        blocks = re.findall(r"```(?:python|pycon)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        code = "\n".join(blocks)
        for module, imported in re.findall(r"from (verified_knn[\w.]*) import (.*)", code):
            for name in imported.split(", "):
                thing = getattr(import_module(module), name, None)
                if thing is not None and not inspect.ismodule(thing):
                    yield f"{module}:{name}"
                else:
                    used = re.findall(rf"(?<![\w./]){name}\.(\w+)", code)
                    yield from (f"{module}.{name}:{member}" for member in used)
