/** For a file, Node's stream takes a short write for a whole one, as when the disk fills up. So a file is written here. */
import { fstatSync, writeFileSync } from "node:fs";
import { Stop } from "../base/errors.ts";
import { codeOf } from "./error-codes.ts";

let isFile: boolean | undefined;

export function outputIsFile(): boolean {
  isFile ??= fstatSync(process.stdout.fd).isFile();
  return isFile;
}

export function writeOutputFile(data: Buffer | string): void {
  try {
    writeFileSync(process.stdout.fd, data);
  } catch (error) {
    throw new Stop(
      "sink-refused",
      `Standard output cannot be written (${codeOf(error)}).`,
      "Make room for it, and run again.",
    );
  }
}
