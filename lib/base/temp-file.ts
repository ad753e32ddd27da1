import { closeSync, mkdtempSync, openSync, readSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A file with no name: it is unlinked as soon as it is open, so not even a kill leaves it behind. */
export class TempFile {
  size = 0;
  private readonly descriptor: number;

  constructor() {
    const folder = mkdtempSync(join(tmpdir(), "tailrace-"));
    this.descriptor = openSync(join(folder, "spill"), "ax+", 0o600);
    rmSync(folder, { recursive: true });
  }

  /** Returns the offset at which the bytes start. */
  append(bytes: Uint8Array): number {
    writeFileSync(this.descriptor, bytes);
    this.size += bytes.length;
    return this.size - bytes.length;
  }

  read(offset: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    if (readSync(this.descriptor, bytes, 0, length, offset) < length)
      throw new Error("A temporary file was cut short.");
    return bytes;
  }

  close(): void {
    closeSync(this.descriptor);
  }
}
