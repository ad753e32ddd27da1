/** The line kernel: finds the records of a file that has one to a line. lib/cli/whole-lines.ts describes these. */
import { byteAt, CLOSE_BRACE, LINE_FEED, OPEN_BRACE, RETURN } from "../bytes";

export const MAX_TEXT_BYTES: usize = 1 << 19;
export const TEXT: usize = 1024;
/** A line takes three bytes at least. */
export const STARTS: usize = TEXT + MAX_TEXT_BYTES + 32;
export const ENDS: usize = STARTS + 2 * MAX_TEXT_BYTES;

/** Where the line after the last one found starts. */
export let next: usize = 0;

/** Places count from the start of a text, of which `TEXT` holds from `offset` to `length`. */
export function findLines(start: usize, offset: usize, length: usize): i32 {
  const base = TEXT - offset;
  let count = 0;
  for (next = start; byteAt(base + next) === OPEN_BRACE; count++) {
    const feed = lineFeed(base + next, base + length);
    if (feed + 1 >= base + length || byteAt(feed) !== LINE_FEED || byteAt(feed + 1) !== OPEN_BRACE) break;
    const end = byteAt(feed - 1) === RETURN ? feed - 1 : feed;
    if (byteAt(end - 1) !== CLOSE_BRACE) break;
    store<u32>(STARTS + count * sizeof<u32>(), next);
    store<u32>(ENDS + count * sizeof<u32>(), end - base);
    next = feed + 1 - base;
  }
  return count;
}

/** Also stops at `}{`, where records may touch. */
function lineFeed(start: usize, end: usize): usize {
  for (let at = start; at < end; at += 16) {
    const bytes = v128.load(at);
    const opens = i8x16.eq(v128.load(at, 1), i8x16.splat(<i8>OPEN_BRACE));
    const joints = v128.and(i8x16.eq(bytes, i8x16.splat(<i8>CLOSE_BRACE)), opens);
    const found = i8x16.bitmask(v128.or(joints, i8x16.eq(bytes, i8x16.splat(<i8>LINE_FEED))));
    if (found !== 0) return at + ctz(found);
  }
  return end;
}
