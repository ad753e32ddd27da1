/** Makes what has been written outlast a power cut. Syncs run side by side, so that the disk can gather them. */
import * as fs from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { expect, unless } from "./error-codes.ts";

/** Removed since, or a folder above ours that we may not read, or one that its file system cannot sync. */
const CANNOT_SYNC = ["ENOENT", "EACCES", "EPERM", "EISDIR", "EINVAL", "ENOTSUP", "EROFS"];

export class DiskSync {
  /** The folders whose own names are on the disk, or on their way there. */
  private readonly named = new Map<string, Promise<void>>();

  /** A file's bytes, or a folder's entries. */
  async contents(path: string): Promise<void> {
    const descriptor = unless(CANNOT_SYNC, () => fs.openSync(path, "r"));
    if (descriptor === undefined) return;
    await promisify(fs.fsync)(descriptor)
      .catch((error) => expect(error, CANNOT_SYNC))
      .finally(() => fs.closeSync(descriptor));
  }

  /** A name is an entry of its folder, which is of no use without that folder's own name, and so on up. */
  async name(path: string): Promise<void> {
    const folder = dirname(path);
    if (folder === path) return;
    if (!this.named.has(folder)) this.named.set(folder, this.name(folder));
    await Promise.all([this.contents(folder), this.named.get(folder)]);
  }

  /** Any folder on this path may be a new one in the place of one that was removed. */
  madeFolders(path: string): void {
    for (let folder = path; folder !== dirname(folder); folder = dirname(folder)) this.named.delete(folder);
  }
}
