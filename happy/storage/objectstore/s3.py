"""Amazon S3 and the servers that speak its protocol, through s3fs.

Requests are slow and are paid for, so the calls that a commit makes often go straight to S3's own
operations where s3fs would make several. A folder exists here when some object has its prefix.
"""

import errno
import importlib
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from happy.storage import closing
from happy.storage.filesystem import Entry, Kind, is_internal
from happy.storage.objectstore.files import Writer
from happy.storage.objectstore.generic import Fsspec, each_request
from happy.util.threads import each_in_threads

# A writer holds one part in memory, and S3 allows a file 10,000 of them.
_PART_BYTES = 32 << 20
# A listing of this many names takes hardly longer than a look at a single one.
SHORT_LISTING = 100


class S3(Fsspec):
    """One bucket."""

    creates_exclusively = True  # That is not so for a new file that is empty.
    time_field = "LastModified"

    def stat(self, path: str) -> Entry | None:
        entry = super().stat(path)
        if entry and entry.kind == "folder":
            # Some servers go on showing a folder for a while after its last object has gone. Such
            # folders can also fill a listing of one key, so only a full page proves it empty.
            has_objects = self._has_objects(path, MaxKeys=1) or self._has_objects(path)
            return entry if has_objects else None
        return entry

    def create(self, path: str) -> Writer:
        return Writer(self._open_new(path), self._call, background_key=(self._root, path))

    def read_range(self, path: str, start: int, end: int) -> bytes:
        closing.wait(self._root, path)
        data: bytes = self._call(self._fs.cat_file, self._prefix + path, start=start, end=end)
        return data

    def delete(self, path: str, kind: Kind | None = None) -> None:
        if kind != "file" and is_internal(path):
            self._abort_uploads(path)
        super().delete(path, kind)

    def existing(self, folders: Sequence[str]) -> Sequence[str]:
        by_parent = defaultdict(list)
        for folder in folders:
            by_parent[posixpath.dirname(folder)].append(folder)
        candidates = each_request(self._rule_out, list(by_parent.values()))
        return super().existing([folder for group in candidates for folder in group])

    def _rule_out(self, siblings: Sequence[str]) -> Sequence[str]:
        """Drop the folders that their parent lacks, if one short listing of it can show that."""
        if len(siblings) > 1:
            with suppress(PermissionError, FileNotFoundError):
                parent = posixpath.dirname(siblings[0])
                page = self._page(parent, Delimiter="/", MaxKeys=SHORT_LISTING)
                if not page.get("IsTruncated"):
                    listed = {each["Prefix"] for each in page.get("CommonPrefixes", [])}
                    return [folder for folder in siblings if _key_prefix(folder) in listed]
        return siblings

    def _settings(self, given: dict[str, Any]) -> dict[str, Any]:
        settings = {"default_block_size": _PART_BYTES} | given
        if sources := settings.pop("credential_sources", None):
            settings["session"] = _session_with(sources)
        return settings

    def _folder_exists(self, path: str) -> bool:
        return self._has_objects(path)

    def _check_folder_mark(self, details: dict[str, Any]) -> None:
        if details["type"] == "directory" or details["size"]:
            reason = 'it has keys with "//" or a final "/", which no path can name. Rename them.'
            raise OSError(errno.EINVAL, reason)

    def _delete_objects(self, folder: str) -> None:
        page = self._page(folder)
        keys = [each["Key"] for each in page.get("Contents", [])]
        while page.get("IsTruncated"):
            page = self._page(folder, ContinuationToken=page["NextContinuationToken"])
            keys += [each["Key"] for each in page.get("Contents", [])]
        each_in_threads(lambda key: self._request("delete_object", Key=key), keys)
        if not is_internal(folder) and self.stat(folder):
            self._delete(folder, "file")  # This is the empty object that marked the folder.

    def _abort_uploads(self, folder: str) -> None:
        """Drop the parts of large files that stopped tasks have left, which are charged for."""
        with suppress(OSError):  # The user may lack the separate permission that this takes.
            found = self._request("list_multipart_uploads", Prefix=_key_prefix(folder))
            for each in found.get("Uploads", []):
                self._request("abort_multipart_upload", Key=each["Key"], UploadId=each["UploadId"])

    def _has_objects(self, folder: str, **parameters: Any) -> bool:
        if folder == "/":
            return True
        page = self._page(folder, **parameters)
        return bool(page.get("Contents") or page.get("IsTruncated"))

    def _page(self, folder: str, **parameters: Any) -> Any:
        """One page of the listing of the objects under a folder."""
        parameters |= self._fs.req_kw
        return self._request("list_objects_v2", Prefix=_key_prefix(folder), **parameters)

    def _request(self, operation: str, **parameters: Any) -> Any:
        return self._call(self._fs.call_s3, operation, Bucket=self._prefix, **parameters)


def _session_with(credential_sources: Any) -> Any:
    """A session that looks for credentials in only these of botocore's places, in this order."""
    session = importlib.import_module("aiobotocore.session").AioSession()
    chain = session.get_component("credential_provider")
    chain.providers = list(map(chain.get_provider, credential_sources))
    return session


def _key_prefix(folder: str) -> str:
    return "" if folder == "/" else f"{folder[1:]}/"
