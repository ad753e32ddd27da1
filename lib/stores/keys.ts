/** What every store agrees on, so that the local ones refuse and sort as S3 and DynamoDB do. */
import type { Item } from "./stores.ts";

const MAX_ITEM_BYTES = 400 * 1024;
const ATTRIBUTE_NAME_BYTES = "pk sk revision body".length;

/** UTF-8 order, which differs from JavaScript's own where a surrogate pair meets U+E000 to U+FFFF. */
export function compareKeys(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  for (let index = 0; index < shared; index++) {
    if (a[index] !== b[index]) return (a.codePointAt(index) as number) - (b.codePointAt(index) as number);
  }
  return a.length - b.length;
}

/** A key that a file system or an HTTP client would resolve to somewhere else is never used. */
export function checkedKey(key: string): string {
  if (key.split("/").some((part) => part === "" || part === "." || part === "..")) {
    throw new RangeError(`${JSON.stringify(key)} cannot name an object: a part of it is empty, "." or "..".`);
  }
  return key;
}

/** Bodies are kept as JSON text, which gives back exactly what was written, at any depth. */
export function bodyText({ partition, sort, revision, body }: Item<unknown>): string {
  const text = JSON.stringify(body);
  const size = Buffer.byteLength(partition + sort + revision) + Buffer.byteLength(text) + ATTRIBUTE_NAME_BYTES;
  if (size > MAX_ITEM_BYTES) {
    throw new RangeError(`Item ${partition} ${sort} takes ${size} bytes, and an item holds ${MAX_ITEM_BYTES}.`);
  }
  return text;
}
