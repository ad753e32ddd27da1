/** The frame of stored rounds, catalogs and quarantine: `format | CRC-32 of the rest | JSON length | JSON | bytes`. */
import { crc32 } from "node:zlib";
import { damaged, requireFormat } from "../base/errors.ts";
import type { ObjectStore } from "../stores/stores.ts";
import { checksumOf } from "./checksum.ts";
import { loadObject } from "./log.ts";

const FORMAT = 1;
const CHECKED_FROM = 8;
const PREAMBLE_BYTES = 12;

export interface Envelope<Head> {
  readonly head: Head;
  readonly bytes: Buffer;
}

export function seal(head: unknown, chunks: readonly Uint8Array[] = []): Uint8Array[] {
  const [preamble, json] = [Buffer.alloc(PREAMBLE_BYTES), Buffer.from(JSON.stringify(head))];
  preamble.writeUInt32LE(FORMAT, 0);
  preamble.writeUInt32LE(json.length, 8);
  preamble.writeUInt32LE(checksumOf([preamble.subarray(CHECKED_FROM), json, ...chunks]), 4);
  return [preamble, json, ...chunks];
}

export function unseal<Head>(key: string, sealed: Buffer): Envelope<Head> {
  if (sealed.length < PREAMBLE_BYTES) throw damaged(key);
  requireFormat(key, sealed.readUInt32LE(0), FORMAT);
  if (sealed.readUInt32LE(4) !== crc32(sealed.subarray(CHECKED_FROM))) throw damaged(key);
  const end = PREAMBLE_BYTES + sealed.readUInt32LE(8);
  return { head: JSON.parse(sealed.toString("utf8", PREAMBLE_BYTES, end)), bytes: sealed.subarray(end) };
}

export async function loadEnvelope<Head>(objects: ObjectStore, key: string): Promise<Envelope<Head>> {
  return unseal(key, await loadObject(objects, key));
}
