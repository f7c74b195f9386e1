"""The notebook renderer as a VS Code extension. It is packed on demand, from the viewer's files."""

import io
import json
import zipfile

from jitscope.export.payload import MIME_TYPE, static_text, viewer_payload

_NAME = "jitscope"
_DESCRIPTION = "Shows the jitscope reports of a saved notebook as explorers."
_CONTENT_TYPES = """\
<?xml version="1.0" encoding="utf-8"?>
<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">
  <Default Extension=".js" ContentType="application/javascript"/>
  <Default Extension=".json" ContentType="application/json"/>
  <Default Extension=".txt" ContentType="text/plain"/>
  <Default Extension=".vsixmanifest" ContentType="text/xml"/>
</Types>
"""
_MANIFEST = """\
<?xml version="1.0" encoding="utf-8"?>
<PackageManifest Version="2.0.0" xmlns="http://schemas.microsoft.com/developer/vsx-schema/2011">
  <Metadata>
    <Identity Language="en-US" Id="{name}" Version="{version}" Publisher="{name}"/>
    <DisplayName>{name}</DisplayName>
    <Description>{description}</Description>
  </Metadata>
  <Installation><InstallationTarget Id="Microsoft.VisualStudio.Code"/></Installation>
  <Dependencies/>
  <Assets>
    <Asset Type="Microsoft.VisualStudio.Code.Manifest" Path="extension/package.json"/>
  </Assets>
</PackageManifest>
"""


def vsix(version: str) -> bytes:
    """`version` is three numbers with dots, as VS Code requires."""
    renderer = {
        "id": "jitscope-explorer",
        "displayName": "jitscope explorer",
        "entrypoint": "./renderer.js",
        "mimeTypes": [MIME_TYPE],
    }
    package = {
        "name": _NAME,
        "publisher": _NAME,
        "version": version,
        "description": _DESCRIPTION,
        "license": "MIT",
        "categories": ["Notebooks"],
        "engines": {"vscode": "^1.90.0"},
        # It runs nothing outside the notebook's frame, and takes a report as data.
        "capabilities": {"untrustedWorkspaces": {"supported": True}, "virtualWorkspaces": True},
        "contributes": {"notebookRenderer": [renderer]},
    }
    parts = {"viewer": viewer_payload()["gzip"], "template": static_text("page.html")}
    manifest = _MANIFEST.format(name=_NAME, version=version, description=_DESCRIPTION)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", _CONTENT_TYPES)
        archive.writestr("extension.vsixmanifest", manifest)
        archive.writestr("extension/package.json", json.dumps(package, indent=2))
        archive.writestr("extension/renderer.js", static_text("vscode.js"))
        archive.writestr("extension/parts.js", f"export default {json.dumps(parts)};")
        archive.writestr("extension/licenses.txt", static_text("licenses.txt"))
    return packed.getvalue()
