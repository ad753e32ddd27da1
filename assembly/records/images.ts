/** Turns the JSON objects that hold row images into rows, without looking at a name that it has seen in that place. */

import { byteAt, OPEN_BRACE, OPEN_BRACKET } from "../bytes";
import { addCell, out, writeAt } from "./cells";
import { learnMember } from "./host";
import { ROWS } from "./memory";
import { CLOSE_BRACKET, COMMA, isNull, skipByte, skipSpace, skipValue } from "./scan";
import { find, KnownText, newTrie, Trie } from "./trie";

/** The meaning of the text that ends an object. Any other leads to a value, and means the layout up to there. */
export const END_OF_ROW: i32 = -1;
/** The count of a value that is not `null`, an object or an array of objects. */
export const NOT_IMAGES: i32 = -1;

/** Its cells follow it, and then the next image at a multiple of four. */
@unmanaged
export class Image {
  layout: i32 = 0;
  end: usize = 0;
}

export function cellsOf(image: Image): usize {
  return changetype<usize>(image) + offsetof<Image>();
}

export function imageAfter(image: Image): Image {
  return changetype<Image>((image.end + 3) & ~3);
}

/** How many images the last value read holds. */
export let count: i32 = 0;
let firstMembers: usize = 0;

export function forgetLayouts(): void {
  firstMembers = changetype<usize>(newTrie());
}

export function forgetRows(): void {
  writeAt(ROWS);
}

export function readImages(start: usize): usize {
  count = 0;
  if (isNull(start)) return start + 4;
  if (byteAt(start) === OPEN_BRACE) return readImage(start);
  if (byteAt(start) === OPEN_BRACKET) {
    let at = skipSpace(start + 1);
    if (byteAt(at) === CLOSE_BRACKET) return at + 1;
    while (byteAt(at) === OPEN_BRACE) {
      at = skipSpace(readImage(at));
      if (byteAt(at) !== COMMA) return skipByte(at, CLOSE_BRACKET);
      at = skipSpace(at + 1);
    }
  }
  count = NOT_IMAGES;
  return skipValue(start, 1);
}

function readImage(start: usize): usize {
  const image = changetype<Image>(out);
  writeAt(cellsOf(image));
  let members = changetype<Trie>(firstMembers);
  let layout = 0;
  let at = start + 1;
  while (true) {
    const found = find(members, at);
    const member = found ? found : changetype<KnownText>(learnMember(changetype<usize>(members), layout, at));
    at += member.length;
    if (member.meaning === END_OF_ROW) break;
    members = member;
    layout = member.meaning;
    at = addCell(skipSpace(at));
  }
  image.layout = layout;
  image.end = out;
  writeAt(changetype<usize>(imageAfter(image)));
  count++;
  return at;
}
