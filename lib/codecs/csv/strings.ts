/** How a string is kept apart from the delimiter, the terminator and NULL. */
import { ByteWriter, sameBytes } from "../../base/bytes.ts";
import { Refusal } from "../../base/errors.ts";
import { writeEscaped } from "../json.ts";
import type { CsvOptions } from "./options.ts";

export type StringWriter = (out: ByteWriter, bytes: Buffer, start: number, end: number) => void;

const BACKSLASH = 0x5c;

export function stringWriter(options: CsvOptions): StringWriter {
  return options.quote ? quoted(options.quote) : backslashed(options);
}

export function stringField(write: StringWriter, text: string): Buffer {
  const out = new ByteWriter(text.length + 8);
  const bytes = Buffer.from(text);
  write(out, bytes, 0, bytes.length);
  return out.view();
}

/** A table for `writeEscaped`, from single-byte characters to what stands for them. */
export function escapeTable(escapes: Record<string, string>): (Buffer | undefined)[] {
  return Array.from({ length: 256 }, (_, byte) => {
    const escaped = escapes[String.fromCharCode(byte)];
    return escaped === undefined ? undefined : Buffer.from(escaped);
  });
}

function quoted(quote: string): StringWriter {
  const mark = quote.charCodeAt(0);
  const escapes = escapeTable({ [quote]: quote + quote });
  return (out, bytes, start, end) => {
    out.byte(mark);
    writeEscaped(out, bytes, start, end, escapes);
    out.byte(mark);
  };
}

function backslashed(options: CsvOptions): StringWriter {
  const delimiter = Buffer.from(options.delimiter);
  const nullMarker = Buffer.from(options.nullMarker);
  const escapes = escapeTable({ "\n": "\\n", "\r": "\\r", "\\": "\\\\" });
  return (out, bytes, start, end) => {
    const mark = out.length;
    let copied = start;
    for (let at = start; at < end; at++) {
      // The start of a delimiter at the end of a value counts: with `||`, `a|` would end one byte early.
      const length = Math.min(delimiter.length, end - at);
      if (!sameBytes(bytes, at, delimiter, 0, length)) continue;
      writeEscaped(out, bytes, copied, at, escapes);
      for (copied = at; copied < at + length; copied++) {
        out.byte(BACKSLASH);
        out.byte(bytes[copied] as number);
      }
      at = copied - 1;
    }
    writeEscaped(out, bytes, copied, end, escapes);
    if (out.length - mark === nullMarker.length && sameBytes(out.bytes, mark, nullMarker, 0, nullMarker.length))
      throw new Refusal("A string equals the CSV null marker. Set a quote, or keep the default marker.");
  };
}
