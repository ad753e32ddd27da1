/** Takes messages whose template has a recipe all the way to entries and bodies of the log. */
import { byteAt, copy, OPEN_BRACE, writeByte } from "../bytes";
import { Message, mostBytesOf, writeImages, writeOrigin } from "./body";
import { Entry, OPENS_MESSAGE, OPENS_RECORD, SENT_US, TABLE_STEP } from "./entry";
import { beginRecord, isGiven, isText, isUnusual } from "./fields";
import { learnPairing } from "./host";
import { Image, imageAfter } from "./images";
import { BODIES, ENTRIES, MAX_BODIES_BYTES, MAX_ENTRIES, MESSAGES } from "./memory";
import { describe, number } from "./provenance";
import { Pairing, Recipe } from "./recipe";
import { skipSpace } from "./scan";
import { Field, fillImages, IMAGES, matchRecord } from "./templates";
import { find, KnownText, Trie } from "./trie";

const MAX_NAME_BYTES = 1024;
const NO_IMAGE = -1;

/** What a pairing depends on. The table's name follows it. */
@unmanaged
class Key {
  types: i32;
  layout: i32;
  oldLayout: i32;
}

const key = changetype<Key>(memory.data(offsetof<Key>() + MAX_NAME_BYTES + 16));

/** How far it has come. They also hold after a refusal has been thrown through it. */
export let nextMessage: i32 = 0;
export let entryCount: i32 = 0;
export let bodiesEnd: usize = 0;

/** Stops before a message that it cannot take. `firstPart` is the place of message 0 in its aggregate, or 0. */
export function logMessages(templates: Trie, from: i32, to: i32, firstPart: i32): void {
  entryCount = 0;
  bodiesEnd = BODIES;
  for (nextMessage = from; nextMessage < to; nextMessage++) {
    const message = changetype<Message>(MESSAGES + nextMessage * offsetof<Message>());
    const following = byteAt(message.end);
    writeByte(0, message.end);
    const last = matchRecord(templates, skipSpace(message.start), message.end);
    const part = firstPart > 0 ? firstPart + nextMessage : 0;
    const isLogged = last !== null && last.recipe !== 0 && logRows(changetype<Recipe>(last.recipe), message, part);
    writeByte(following, message.end);
    if (!isLogged) return;
  }
}

function logRows(recipe: Recipe, message: Message, part: i32): bool {
  const count = recipe.main.count;
  const oldCount = countOldImages(recipe);
  if (count < 1 || count > (recipe.takesMany ? MAX_ENTRIES : 1) || entryCount + count > MAX_ENTRIES) return false;
  if ((oldCount !== 0 && oldCount !== count) || isGiven(recipe.unless)) return false;
  const keyEnd = beginKey(recipe);
  const first = entryAt(entryCount);
  beginRecord();
  describe(recipe, first);
  first.arrivalMs = message.arrivalMs;
  if (keyEnd === 0 || isUnusual) return false;

  let main = changetype<Image>(recipe.main.content);
  let old = oldCount > 0 ? changetype<Image>(changetype<Field>(recipe.old).content) : main;
  let end = bodiesEnd;
  for (let row = 0; row < count; row++) {
    const pairing = pairingOf(recipe, keyEnd, main, oldCount > 0 ? old : null);
    if (end + mostBytesOf(pairing, main, old, message) > BODIES + MAX_BODIES_BYTES) return false;
    const entry = entryAt(entryCount + row);
    if (row > 0) copy(changetype<usize>(first), changetype<usize>(first) + offsetof<Entry>(), changetype<usize>(entry));
    const start = end;
    end = writeNumbering(entry, writeOrigin(message, part, writeImages(pairing, main, old, end)));
    entry.shape = pairing.shape;
    entry.bodyBytes = end - start;
    main = imageAfter(main);
    old = imageAfter(old);
  }
  first.traits |= part > 1 ? OPENS_MESSAGE : OPENS_MESSAGE | OPENS_RECORD;
  entryCount += count;
  bodiesEnd = end;
  return true;
}

/** Negative for anything unusual. */
function countOldImages(recipe: Recipe): i32 {
  const old = recipe.old;
  if (!old || !isGiven(old)) return 0;
  if (!recipe.takesMany && byteAt(old.start) !== OPEN_BRACE) return -1;
  if (old.kind !== IMAGES) fillImages(old);
  return old.count;
}

/** Returns where it ends, or 0 for anything unusual. */
function beginKey(recipe: Recipe): usize {
  const types = recipe.types;
  const table = recipe.table;
  const name = changetype<usize>(key) + offsetof<Key>();
  key.types = types ? types.content : 0;
  if (key.types === 0 && isGiven(types)) return 0;
  if (!table) return name;
  return isText(table) && table.end - table.start <= <usize>MAX_NAME_BYTES ? copy(table.start, table.end, name) : 0;
}

function pairingOf(recipe: Recipe, keyEnd: usize, main: Image, old: Image | null): Pairing {
  const start = changetype<usize>(key);
  key.layout = main.layout;
  key.oldLayout = old ? old.layout : NO_IMAGE;
  const found = find(recipe.pairings, start);
  const known = found
    ? found
    : changetype<KnownText>(
        learnPairing(recipe.number, start, keyEnd, changetype<usize>(main), changetype<usize>(old)),
      );
  return changetype<Pairing>(known.meaning);
}

function writeNumbering(entry: Entry, to: usize): usize {
  if ((entry.traits & (TABLE_STEP | SENT_US)) === 0) return to;
  store<f64>(to, number);
  return to + sizeof<f64>();
}

function entryAt(index: i32): Entry {
  return changetype<Entry>(ENTRIES + index * offsetof<Entry>());
}
