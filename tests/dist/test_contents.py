"""What is in the archives and the image, against their bills of materials."""

import hashlib
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import release
from nodelab import layout
from nodelab.util import run

each_architecture = pytest.mark.parametrize("architecture", release.ARCHITECTURES)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def elf_files(root):
    return [path for path in root.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]


def build_id(path):
    """It outlasts the edits that the image's copy of a library gets."""
    return re.search(r"Build ID: (\w+)", run("readelf", "--notes", path))[1]


def dpkg_query(architecture, *arguments):
    root = "" if architecture == release.NATIVE else layout.CACHE / f"sysroot-{architecture}"
    return run("dpkg-query", f"--admindir={root}/var/lib/dpkg", *arguments)


def manifest_digests(index):
    manifests = json.loads(run("skopeo", "inspect", "--raw", f"oci:{index}:{release.VERSION}"))["manifests"]
    return {entry["platform"]["architecture"]: entry["digest"] for entry in manifests}


class Sbom:
    def __init__(self, path):
        self.body = json.loads(path.read_text())
        assert (self.body["bomFormat"], self.body["specVersion"]) == ("CycloneDX", "1.5")
        self.sha256 = self.body["metadata"]["component"]["hashes"][0]["content"]
        self.components = {component["bom-ref"]: component for component in self.body["components"]}
        assert len(self.components) == len(self.body["components"])
        assert all(entry["ref"] in self.components for entry in self.body["dependencies"][1:])

    def of_type(self, name):
        return [component for component in self.components.values() if component["type"] == name]

    def packages_in(self, name):
        return [self.components[ref] for entry in self.body["dependencies"] if entry["ref"] == f"file:{name}"
                for ref in entry["dependsOn"]]

    def assert_lists_the_code_of(self, root):
        assert {file["name"]: file["hashes"][0]["content"] for file in self.of_type("file")} == {
            str(path.relative_to(root)): sha256(path) for path in elf_files(root)}

    def assert_licenses_are_in(self, folder):
        for package in self.of_type("library"):
            text = (folder / "doc" / package["name"] / "copyright").read_text(errors="replace")
            for name in re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)", text):
                assert (folder / name).exists() or not (Path("/usr/share") / name).exists()


@each_architecture
def test_an_archives_sbom_names_what_is_linked_into_the_plugin(downloads, tmp_path, architecture):
    stem = release.archive_stem(architecture)
    sbom = Sbom(downloads / f"{stem}.cdx.json")
    root = release.unpack_archive(downloads, architecture, tmp_path)
    program = (root / "kubectl-nodewright").read_bytes()
    versions = {package["name"]: package["version"].split("-")[0]
                for package in sbom.packages_in("kubectl-nodewright")}

    assert sbom.sha256 == sha256(downloads / f"{stem}.tar.gz")
    sbom.assert_lists_the_code_of(root)
    sbom.assert_licenses_are_in(root / "third-party")

    [compiler_support] = [name for name in versions if name.startswith("libgcc-")]
    marks = {
        "curl": "A libcurl function was given a bad argument",
        "libssl-dev": f"OpenSSL {versions['libssl-dev']}",
        "libjansson-dev": "premature end of input",
        "libyaml-dev": "did not find expected <document start>",
        "libc6-dev": "GLIBC_TUNABLES",
        compiler_support: f"GCC: (Debian {versions[compiler_support]}",
    }
    assert marks.keys() == versions.keys()
    assert [name for name, mark in marks.items() if mark.encode() not in program] == []


@each_architecture
def test_an_images_sbom_names_the_package_of_each_library(downloads, tmp_path, architecture):
    sbom = Sbom(downloads / f"nodewright-image_{release.VERSION}_linux_{architecture}.cdx.json")
    root = release.unpack_image(architecture, tmp_path)

    assert manifest_digests(layout.BUILD / "image")[architecture] == f"sha256:{sbom.sha256}"
    sbom.assert_lists_the_code_of(root)
    sbom.assert_licenses_are_in(root / "usr/share")

    named = set()
    for library in elf_files(root / "opt/nodewright/lib"):
        [package] = sbom.packages_in(library.relative_to(root))
        name = f"{package['name']}:{architecture}"
        stem = library.name.split(".so")[0].removesuffix("nodewright")
        files = [path for path in dpkg_query(architecture, "--listfiles", name).splitlines()
                 if re.search(rf"/lib/[^/]+/{re.escape(stem)}[^/]*\.so[.\d]*$", path)]

        assert build_id(library) in map(build_id, files)
        assert dpkg_query(architecture, "--show", "--showformat=${Version}", name) == package["version"]
        named.add(package["name"])
    assert named | {"ca-certificates", "tzdata"} == {package["name"] for package in sbom.of_type("library")}


@each_architecture
def test_the_index_has_programs_that_run_on_each_architecture(tmp_path, architecture):
    root = release.unpack_image(architecture, tmp_path)

    # The arm64 kernels of GPU hosts have pages of 64 KiB.
    for path in elf_files(root) if architecture == "arm64" else []:
        segments = re.findall(r"^ *LOAD .* (\w+)$", run("readelf", "--wide", "--segments", path), re.M)
        assert min(int(alignment, 16) for alignment in segments) >= 65536, path

    (root / "proc").mkdir()
    unshare, *rest = release.in_root(root, architecture, "/opt/nodewright/bin/nodewright-coordinator")
    assert run(unshare, "--mount-proc", *rest, "--version").split()[1] == release.VERSION


def test_the_containerfiles_steps_give_the_same_image_in_another_folder(tmp_path):
    """With no base image to be had, the machine stands in for `debian:12`."""
    recipe = (layout.CHECKOUT / "packaging/image/Containerfile").read_text().split("FROM scratch")[0]
    for verb, rest in re.findall(r"^(COPY|RUN) (.*)", recipe, re.M):
        if verb == "RUN":
            run("env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", f"--chdir={tmp_path}", "sh", "-c", rest)
            continue

        *sources, target = shlex.split(rest)
        (tmp_path / target).parent.mkdir(exist_ok=True)
        for source in (layout.CHECKOUT / name for name in sources):
            if source.is_dir():
                shutil.copytree(source, tmp_path / target, symlinks=True)
            else:
                shutil.copy(source, tmp_path / target)

    run("make", "--silent", f"--directory={tmp_path}", "image", f"ARCHITECTURES={release.NATIVE}")

    assert manifest_digests(tmp_path / "build/image") == {
        release.NATIVE: manifest_digests(layout.BUILD / "image")[release.NATIVE]}
