/** Reads files of producer records, in the forms that people save them in. */
import { readSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { pipeline, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { createGunzip } from "node:zlib";
import { ByteWriter } from "../base/bytes.ts";
import { UsageError } from "../base/errors.ts";
import { isAggregate } from "../sources/kpl.ts";
import { isSpace, OPEN_BRACE, QUOTE } from "../sources/syntax.ts";
import { dataOf, joinRecords, type Records } from "../stores/record-batch.ts";
import { RecordSplitter, type SavedRecords } from "./record-splitter.ts";

export interface SavedRecord {
  readonly data: Buffer;
  readonly line: number;
}

const CHUNK_BYTES = 256 * 1024;
/** Well above the limit of a record, so that an oversized one can still be quarantined whole. */
const MAX_PIECE_BYTES = 128 * 1024 * 1024;
const GZIP_MAGIC = "1f8b";
const UTF_16_MARKS: Readonly<Record<string, string>> = { fffe: "utf-16le", feff: "utf-16be" };
const FILE_PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder; name the files in it",
  EACCES: "permission is denied",
};

/** Yields the records of a file, or of standard input for `-`, as they are read. Each yield overwrites the last one's bytes. */
export async function* readInPlace(path: string, onRead?: (bytes: number) => void): AsyncIterable<SavedRecords> {
  async function* chunks() {
    for await (const chunk of path === "-" ? process.stdin : chunksOf(path)) {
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

/** The same records, to keep. */
export async function* readRecords(path: string): AsyncIterable<SavedRecord[]> {
  for await (const records of readInPlace(path)) yield listed(records);
}

export function listed(records: Records): SavedRecord[] {
  const copy = { ...records, bytes: Buffer.from(records.bytes) };
  return Array.from(records.lines, (line, index) => ({ data: dataOf(copy, index), line }));
}

/** One buffer serves for all, since fresh memory costs more than reading into it does. */
async function* chunksOf(path: string): AsyncIterable<Buffer> {
  const file = await open(path);
  try {
    // Only a pipe can keep us waiting. A file read on another thread would land in another core's cache.
    const isFile = (await file.stat()).isFile();
    for (const chunk = Buffer.allocUnsafe(CHUNK_BYTES); ; await setImmediate()) {
      const bytesRead = isFile ? readSync(file.fd, chunk) : (await file.read(chunk)).bytesRead;
      if (bytesRead === 0) return;
      yield chunk.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

async function* copied(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  for await (const chunk of chunks) yield Buffer.from(chunk);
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

export async function* recordsOf(stream: AsyncIterable<Buffer>): AsyncIterable<SavedRecords> {
  const { head, chunks } = await peek(stream);
  const mark = head.toString("hex", 0, 2);
  const encoding = UTF_16_MARKS[mark];
  if (isAggregate(head)) yield { ...joinRecords([{ data: await buffer(copied(chunks)), line: 1 }]), unfinished: false };
  // Errors surface in the stream that `pipeline` returns.
  else if (mark === GZIP_MAGIC) yield* recordsOf(pipeline(Readable.from(copied(chunks)), createGunzip(), () => {}));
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

async function* split(chunks: AsyncIterable<Buffer>): AsyncIterable<SavedRecords> {
  const splitter = new RecordSplitter();
  const text = new ByteWriter();
  let scannedBytes = 0;
  for await (const chunk of chunks) {
    text.append(chunk);
    // A long record is scanned again only once the text has doubled, which keeps the time linear.
    if (scannedBytes > CHUNK_BYTES / 4 && text.length < scannedBytes * 2) continue;
    const { records, rest } = splitter.split(text.view(), false);
    if (records.starts.length > 0) yield unwrapped(records);
    if (rest.length > MAX_PIECE_BYTES) {
      throw new Error(`the record at line ${splitter.line} does not end within ${MAX_PIECE_BYTES / 2 ** 20} MiB`);
    }
    text.length = scannedBytes = rest.copy(text.bytes);
  }
  const { records } = splitter.split(text.view(), true);
  if (records.starts.length > 0) yield unwrapped(records);
}

function unwrapped(records: SavedRecords): SavedRecords {
  if (!records.starts.some((start) => mayBeFromAws(records.bytes, start))) return records;
  return { ...joinRecords(listed(records).flatMap(kinesisRecordsIn)), unfinished: records.unfinished };
}

/** AWS starts its member names with a capital, and no producer does. */
function mayBeFromAws(text: Buffer, start: number): boolean {
  let at = start + 1;
  while (isSpace(text[at])) at++;
  const initial = text[at + 1] ?? 0;
  return initial >= 0x41 && initial <= 0x5a && text[at] === QUOTE && text[start] === OPEN_BRACE;
}

/** Opens a Lambda event, the output of `aws kinesis get-records`, or one record of that output. */
function kinesisRecordsIn(record: SavedRecord): SavedRecord[] {
  if (!mayBeFromAws(record.data, 0)) return [record];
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
