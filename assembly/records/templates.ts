/** Compares a record with the fixed text of earlier ones, and reads the fields between. */
import { out } from "./cells";
import { dictionaryEnd, readDictionary } from "./host";
import { count, forgetLayouts, forgetRows, readImages } from "./images";
import { allocate, freeAll } from "./memory";
import { NOT_WHOLE, skipSpace, skipValue, wholeNumber } from "./scan";
import { find, KnownText, newTrie, Trie } from "./trie";

export const VALUE: i32 = 0;
export const IMAGES: i32 = 1;
export const DICTIONARY: i32 = 2;

/** Holds what the current record put in it. lib/sources/json/field.ts reads these words. */
@unmanaged
export class Field {
  start: usize = 0;
  end: usize = 0;
  /** The number of its dictionary, or the address of its first image. */
  content: i32 = 0;
  count: i32 = 0;
  /** Its value if it is digits alone, and otherwise all ones. */
  whole: u64 = 0;
  kind: i32 = VALUE;
}

/** Each dictionary as it was first written, which is how most producers write it every time. */
export let dictionaries: usize = 0;

export function forgetAll(): void {
  freeAll();
  forgetLayouts();
  dictionaries = changetype<usize>(newTrie());
}

export function newField(kind: i32): Field {
  const field = changetype<Field>(allocate(offsetof<Field>()));
  field.kind = kind;
  field.whole = NOT_WHOLE;
  return field;
}

/**
 * A template's text means the address of the field after it, and its last text the template's number, negated.
 * Returns that number, or 0 if the record fits none.
 */
export function readRecord(templates: Trie, start: usize, end: usize): i32 {
  const last = matchRecord(templates, start, end);
  return last ? -last.meaning : 0;
}

/** Gives the template's last text. */
export function matchRecord(templates: Trie, start: usize, end: usize): KnownText | null {
  forgetRows();
  let at = start;
  let next = templates;
  while (true) {
    const text = find(next, at);
    if (!text) return null;
    at += text.length;
    if (text.meaning < 0) return skipSpace(at) === end ? text : null;
    at = fill(changetype<Field>(text.meaning), at);
    next = text;
  }
}

/** Takes in the value at `at`, and returns where it ends. */
export function fill(field: Field, at: usize): usize {
  const start = skipSpace(at);
  field.start = start;
  if (field.kind === VALUE) fillValue(field);
  else if (field.kind === IMAGES) fillImages(field);
  else fillDictionary(field);
  return field.end;
}

function fillValue(field: Field): void {
  field.end = skipValue(field.start, 1);
  field.whole = wholeNumber(field.start, field.end);
}

export function fillImages(field: Field): void {
  field.content = <i32>out;
  field.end = readImages(field.start);
  field.count = count;
}

function fillDictionary(field: Field): void {
  const known = find(changetype<Trie>(dictionaries), field.start);
  field.content = known ? known.meaning : readDictionary(field.start);
  field.end = known ? field.start + known.length : dictionaryEnd();
}
