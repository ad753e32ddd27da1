/** An entry's body: two runs of bytes that depend on its kind, where it came from, and perhaps a number. */
import type { ByteReader, ByteWriter } from "../base/bytes.ts";
import { hashBytes } from "../base/hash.ts";
import type { Change, DdlChange, Images, Notice, Report, RowChange, Unreadable } from "../model/change.ts";
import type { Row } from "../model/row.ts";
import { readRow, writeRow } from "../model/row-bytes.ts";
import type { Arrival, Origin } from "./origin.ts";

const NUMBER_BYTES = 8;
const HASH_BYTES = 4;
const GLANCED_BYTES = 13;
const MAX_SMALL_INTEGER = 2 ** 31 - 1;

export type DdlBody = Pick<DdlChange, "database" | "table" | "sql">;
export type NoticeBody = Pick<Notice, "cause" | "reason" | "lapses">;

export function writeBody(
  out: ByteWriter,
  change: Change | Unreadable | undefined,
  origin: Omit<Arrival, "arrivalMs">,
): void {
  if (change?.kind === "unreadable") {
    writeRun(out, Buffer.from(change.reason));
    writeRun(out, change.bytes);
  } else if (change?.kind === "ddl") {
    const { database, table, sql } = change;
    writeRun(out, Buffer.from(JSON.stringify({ database, table, sql } satisfies DdlBody)));
    writeRow(out, undefined);
  } else if (change?.kind === "report") {
    writeRun(out, Buffer.from(`${change.says} ${change.rows}`));
    writeRow(out, undefined);
  } else if (change?.kind === "notice") {
    const { cause, reason, lapses } = change;
    writeRun(out, Buffer.from(JSON.stringify({ cause, reason, lapses } satisfies NoticeBody)));
    writeRow(out, undefined);
  } else {
    const images = change as Partial<Images> | undefined;
    writeRow(out, images?.before);
    writeRow(out, images?.after);
  }
  out.varint(origin.line);
  out.varint(origin.part);
  writeSequence(out, origin.sequence);
  const erasedAs = (change as Partial<RowChange> | undefined)?.erasedAs;
  if (erasedAs !== undefined) {
    out.reserve(HASH_BYTES);
    out.length = out.bytes.writeInt32LE(erasedAs, out.length);
  }
  const numbering = change?.kind === "unreadable" ? undefined : change?.numbering;
  const number = numbering?.tableStep ?? numbering?.sentUs;
  if (number === undefined) return;
  out.reserve(NUMBER_BYTES);
  out.length = out.bytes.writeDoubleLE(number, out.length);
}

export function readNumber({ bytes, offset }: ByteReader, bodyBytes: number): number {
  return bytes.readDoubleLE(offset + bodyBytes - NUMBER_BYTES);
}

export function readImages(body: ByteReader): Images {
  return { before: readRow(body), after: readRow(body) };
}

/** A hash of how the new row begins, or the old one if there is no other. */
export function glanceAtImages(body: ByteReader): number {
  const { bytes, offset: before } = body;
  body.skip(Math.max(body.varint() - 1, 0));
  const start = bytes[body.offset] === 0 ? before : body.offset;
  // The first byte of a short row's length counts that byte too.
  return hashBytes(bytes, start, start + Math.min(bytes[start] as number, GLANCED_BYTES));
}

export function readDdl(body: ByteReader): DdlBody {
  return JSON.parse(readRun(body).toString());
}

export function readReport(body: ByteReader): Pick<Report, "says" | "rows"> {
  const [says, rows] = readRun(body).toString().split(" ");
  return { says: says as Report["says"], rows: Number(rows) };
}

export function readNotice(body: ByteReader): NoticeBody {
  return JSON.parse(readRun(body).toString());
}

export function readUnreadable(body: ByteReader): Unreadable {
  return { kind: "unreadable", reason: readRun(body).toString(), bytes: readRun(body) };
}

export function readErasedAs(body: ByteReader): number {
  readOrigin(body);
  return body.bytes.readInt32LE(body.offset);
}

export function readOrigin(body: ByteReader): Origin {
  readImages(body);
  const line = body.varint();
  const part = body.varint();
  const start = body.skip(body.varint());
  return { sequence: body.bytes.toString("latin1", start, body.offset), line, part };
}

function writeSequence(out: ByteWriter, sequence: string | number): void {
  if (typeof sequence === "string" || sequence > MAX_SMALL_INTEGER) {
    const text = String(sequence);
    out.varint(text.length);
    out.text(text);
    return;
  }
  let digits = 1;
  for (let limit = 10; limit <= sequence; limit *= 10) digits++;
  out.varint(digits);
  out.reserve(digits);
  const { bytes, length } = out;
  for (let at = length + digits - 1, rest = sequence | 0; at >= length; at--, rest = (rest / 10) | 0) {
    bytes[at] = 0x30 + (rest % 10);
  }
  out.length += digits;
}

function writeRun(out: ByteWriter, bytes: Buffer): void {
  writeRow(out, { bytes, start: 0, end: bytes.length });
}

function readRun(body: ByteReader): Buffer {
  const { bytes, start, end } = readRow(body) as Row;
  return bytes.subarray(start, end);
}
