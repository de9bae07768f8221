"""What every certificate has around its claim: the format, the version and the data's hash."""

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, UnsupportedCertificate, show
from verified_knn.spec.certificates.readings import AS_WRITTEN, MIXED, NARROW, READINGS

FORMAT = "verified-knn-certificate"
VERSION = 4  # the latest; a certificate is written in the first version that has all its fields
PREPARED_SINCE = 2  # the first version in which a certificate may have a `preparation`
REPORTED_SINCE = 3  # from which a prediction has `reported_distances`, and the hash is named
ANY_K_SINCE = 4  # from which a radius is that of a vote for any K, with a `proof` by cases


def hash_of(data: TrainingData, hash_version: int) -> str:
    """The data's hash by the recipe that came with this version."""
    return data.sha256 if hash_version == 1 else data.sparse_sha256


def read_version(certificate: Fields) -> int:
    """Confirm the format, and that this release can read the version."""
    certificate.choice("format", [FORMAT])
    version = certificate.whole("version")
    if version > VERSION:
        raise UnsupportedCertificate(
            f"version is {show(version)}, but this release reads up to {VERSION}; try a newer one"
        )
    return certificate.integer("version", 1, VERSION)


def check_data(
    certificate: Fields, version: int, data: TrainingData, allow_rounding: bool
) -> TrainingData:
    """Confirm that the certificate is about `data`, and return `data` as it reads them."""
    stated = certificate.object("data")
    for name, size in (("rows", len(data)), ("columns", data.width)):
        claimed = stated.whole(name)
        if claimed != size:
            raise stated.error(name, f"is {show(claimed)}, but the training data has {size}")
    numbers, sha256 = stated.choice("numbers", READINGS), stated.text("sha256")
    # Release 0.1.0 had no name for this reading, and wrote one of these two in its place.
    is_misnamed = data.numbers == MIXED and numbers in (AS_WRITTEN, "float64")
    if version == 1 and is_misnamed and sha256 == data.sha256:
        return data
    try:
        read = data.read_as(numbers)
    except OverflowError:
        problem = f'is "{numbers}", but the training data has a value too large for that'
        raise stated.error("numbers", problem) from None
    hash_version = version if version < REPORTED_SINCE else stated.integer("hash_version", 1, 2)
    if sha256 != hash_of(read, hash_version):
        raise stated.error(
            "sha256",
            f"is not the hash of this training data ({numbers}): a value, a label or the "
            "order of the rows or columns differs",
        )
    if numbers in NARROW and not allow_rounding and (loss := data.loss_under(numbers)):
        raise stated.error(
            "numbers",
            f'is "{numbers}", which {loss}. To check the claim about the rounded data, pass '
            "--allow-rounding, or in Python allow_rounding=True",
        )
    return read
