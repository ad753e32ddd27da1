/** Reads the files that users write, as their editors and shells save them. */
import { readFileSync } from "node:fs";
import { parse, TomlError } from "smol-toml";
import type { Settings } from "./check.ts";
import { refuse } from "./refuse.ts";

/** Drops a byte order mark. UTF-16 is what Windows PowerShell's `>` writes. */
export function readText(path: string): string {
  try {
    const bytes = readFileSync(path);
    return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(bytes);
  } catch (error) {
    return refuse(`Cannot read ${path}: ${(error as Error).message.replace(/^\w+: |, \w+( '.*')?$/g, "")}.`);
  }
}

export function readToml(path: string): Settings {
  const text = readText(path);
  try {
    return parse(text, { integersAsBigInt: "asNeeded" });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the file, which may hold a password.
    return refuse(`${path}, line ${error.line}, column ${error.column}: ${error.message.split("\n")[0]}`);
  }
}
