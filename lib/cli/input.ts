/** Reads files of producer records, in the forms that people save them in. */
import { createReadStream, statSync } from "node:fs";
import { pipeline, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { UsageError } from "../base/errors.ts";
import { isAggregate } from "../sources/kpl.ts";
import { isSpace, OPEN_BRACE, QUOTE } from "../sources/syntax.ts";
import { RecordSplitter, type SavedRecord } from "./record-splitter.ts";

export type { SavedRecord };

const CHUNK_BYTES = 1024 * 1024;
const SEAM_BYTES = 16 * 1024;
/** Well above the limit of a record, so that an oversized one can still be quarantined whole. */
const MAX_PIECE_BYTES = 128 * 1024 * 1024;
const GZIP_MAGIC = "1f8b";
const UTF_16_MARKS: Readonly<Record<string, string>> = { fffe: "utf-16le", feff: "utf-16be" };
const FILE_PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder; name the files in it",
  EACCES: "permission is denied",
};

/** Yields the records of a file, or of standard input for `-`, in batches as they are read. */
export async function* readRecords(path: string, onRead?: (bytes: number) => void): AsyncIterable<SavedRecord[]> {
  async function* chunks() {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path, { highWaterMark: CHUNK_BYTES })) {
      onRead?.(chunk.length);
      yield chunk;
    }
  }
  try {
    yield* recordsOf(chunks());
  } catch (error) {
    throw cannotRead(path, error);
  }
}

/** `undefined` where an input is a pipe. It finds a mistyped name before any work is done. */
export function totalBytes(paths: readonly string[]): number | undefined {
  const sizes = paths.map((path) => {
    try {
      return path === "-" ? 0 : statSync(path).size;
    } catch (error) {
      throw cannotRead(path, error);
    }
  });
  return sizes.includes(0) ? undefined : sizes.reduce((sum, size) => sum + size, 0);
}

export function inputName(path: string): string {
  return path === "-" ? "standard input" : path;
}

/** What has been taken from a pipe is gone. */
export function canReread(path: string): boolean {
  return path !== "-" && statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}

function cannotRead(path: string, cause: unknown): Error {
  const { code = "", message } = cause as NodeJS.ErrnoException;
  const problem = FILE_PROBLEMS[code];
  return new (problem ? UsageError : Error)(`Cannot read ${inputName(path)}: ${problem ?? message}.`, { cause });
}

export async function* recordsOf(stream: AsyncIterable<Buffer>): AsyncIterable<SavedRecord[]> {
  const { head, chunks } = await peek(stream);
  const mark = head.toString("hex", 0, 2);
  const encoding = UTF_16_MARKS[mark];
  if (isAggregate(head)) yield [{ data: await buffer(chunks), line: 1 }];
  // Errors surface in the stream that `pipeline` returns.
  else if (mark === GZIP_MAGIC) yield* recordsOf(pipeline(Readable.from(chunks), createGunzip(), () => {}));
  else yield* split(encoding ? toUtf8(chunks, encoding) : chunks);
}

async function peek(stream: AsyncIterable<Buffer>): Promise<{ head: Buffer; chunks: AsyncIterable<Buffer> }> {
  const iterator = stream[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < 4) {
    const { done, value } = await iterator.next();
    if (done) break;
    head = Buffer.concat([head, value]);
  }
  async function* chunks() {
    try {
      yield head;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return { head, chunks: chunks() };
}

async function* toUtf8(chunks: AsyncIterable<Buffer>, encoding: string): AsyncIterable<Buffer> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
  yield Buffer.from(decoder.decode());
}

async function* split(chunks: AsyncIterable<Buffer>): AsyncIterable<SavedRecord[]> {
  const splitter = new RecordSplitter();
  let pending: Buffer[] = [];
  let pendingBytes = 0;
  let scannedBytes = 0;
  for await (const chunk of chunks) {
    pending.push(chunk);
    pendingBytes += chunk.length;
    // A long record is scanned again only once the text has doubled, which keeps the time linear.
    if (scannedBytes > CHUNK_BYTES / 16 && pendingBytes < scannedBytes * 2) continue;
    const { records, rest } = splitAcross(splitter, pending);
    if (records.length > 0) yield unwrapped(records);
    if (rest.length > MAX_PIECE_BYTES) {
      throw new Error(`the record at line ${splitter.line} does not end within ${MAX_PIECE_BYTES / 2 ** 20} MiB`);
    }
    pending = [rest];
    pendingBytes = scannedBytes = rest.length;
  }
  const { records } = splitter.split(Buffer.concat(pending), true);
  if (records.length > 0) yield unwrapped(records);
}

/** Joins only the ends of the pieces where that is enough, which spares copying all of the input. */
function splitAcross(splitter: RecordSplitter, pieces: readonly Buffer[]) {
  const last = pieces.at(-1) as Buffer;
  const seam = splitter.split(Buffer.concat([...pieces.slice(0, -1), last.subarray(0, SEAM_BYTES)]), false);
  if (last.length <= SEAM_BYTES) return seam;
  const from = SEAM_BYTES - seam.rest.length;
  const text = from >= 0 ? last.subarray(from) : Buffer.concat([seam.rest, last.subarray(SEAM_BYTES)]);
  const { records, rest } = splitter.split(text, false);
  return { records: seam.records.concat(records), rest };
}

function unwrapped(records: SavedRecord[]): SavedRecord[] {
  return records.some(mayBeFromAws) ? records.flatMap(kinesisRecordsIn) : records;
}

/** AWS starts its member names with a capital, and no producer does. */
function mayBeFromAws({ data }: SavedRecord): boolean {
  let at = 1;
  while (isSpace(data[at])) at++;
  const initial = data[at + 1] ?? 0;
  return initial >= 0x41 && initial <= 0x5a && data[at] === QUOTE && data[0] === OPEN_BRACE;
}

/** Opens a Lambda event, the output of `aws kinesis get-records`, or one record of that output. */
function kinesisRecordsIn(record: SavedRecord): SavedRecord[] {
  if (!mayBeFromAws(record)) return [record];
  try {
    const json = JSON.parse(record.data.toString());
    const entries: { Data?: unknown; kinesis?: { data?: unknown } }[] = json.Records ?? [json];
    const payloads = entries.map((entry) => entry.Data ?? entry.kinesis?.data);
    if (!payloads.every((payload) => typeof payload === "string")) return [record];
    return payloads.map((payload) => ({ data: Buffer.from(payload, "base64"), line: record.line }));
  } catch {
    // The decoder will say what is wrong with it.
    return [record];
  }
}
