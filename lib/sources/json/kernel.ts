/** The way in to the WebAssembly that is built from assembly/records/. Every place is an address in its memory. */
import binary from "#json-kernel";
import { type WasmGlobal as Global, instantiate } from "../../base/wasm.ts";

export interface Kernel {
  readonly RECORDS: Global;
  readonly MAX_DEPTH: Global;

  // Each of these returns the address after what it has passed.
  skipSpace(at: number): number;
  skipByte(at: number, byte: number): number;
  skipColon(at: number): number;
  skipString(at: number): number;
  /** `depth` is how many arrays and objects enclose the value. */
  skipValue(at: number, depth: number): number;

  newTrie(): number;
  /** The known text at `at`, or 0. It is also the trie of what has been seen to follow it. */
  find(trie: number, at: number): number;
  keep(start: number, end: number): number;
  add(trie: number, kept: number, length: number, meaning: number): number;
  meaningOf(text: number): number;
  lengthOf(text: number): number;
  readonly END_OF_ROW: Global;
  readonly dictionaries: Global;

  readonly VALUE: Global;
  readonly IMAGES: Global;
  readonly DICTIONARY: Global;
  newField(kind: number): number;
  /** Takes in the value at `at`, and returns where it ends. */
  fill(field: number, at: number): number;
  /** Reads a filled field as images, whatever its kind. */
  fillImages(field: number): void;
  /** Fills the fields of the template that the record fits, and returns its number, or 0. */
  readRecord(templates: number, start: number, end: number): number;

  /** NaN for anything but a single GTID. */
  gtidIn(field: number): number;

  giveRecipe(lastText: number, recipe: number): void;
  /** Makes entries and bodies of the block's messages, as far as it can. The next three say how far that was. */
  logMessages(templates: number, from: number, to: number, firstPart: number): void;
  readonly nextMessage: Global;
  readonly entryCount: Global;
  readonly bodiesEnd: Global;
  readonly BLOCK: Global;
  readonly MESSAGES: Global;
  readonly SEQUENCES: Global;
  readonly ENTRIES: Global;
  readonly BODIES: Global;
  readonly MAX_BLOCK_BYTES: Global;
  readonly MAX_MESSAGES: Global;

  allocate(bytes: number): number;
  allocatedBytes(): number;
  forgetRows(): void;
  forgetAll(): void;
}

/** What the kernel calls when it cannot go on. */
export interface Failures {
  malformed(at: number): never;
  tooDeep(): never;
  halfSurrogate(at: number): never;
  outOfMemory(): never;
}

/** What it calls for text that it has not seen. */
export interface Learner {
  /** Adds the text from `at` to a row's next value, or to its end. */
  learnMember(trie: number, layout: number, at: number): number;
  /** Returns the dictionary's number, and `dictionaryEnd` where it ends. */
  readDictionary(at: number): number;
  dictionaryEnd(): number;
  learnPairing(recipe: number, ...rest: Parameters<PairingLearner>): number;
  /** Is given all of a GTID but its last digits, and returns what it is with 0 for those, or NaN. */
  parseGtid(start: number, end: number): number;
  /** Is given a string, and returns Unix milliseconds, or 0. */
  parseTime(start: number, end: number): number;
}

/** Adds the key to its recipe's pairings, for these images of the current record. The old one may be 0. */
export type PairingLearner = (keyStart: number, keyEnd: number, image: number, oldImage: number) => number;

export function startKernel(host: Failures & Learner) {
  return instantiate<Kernel>(binary, { host });
}
