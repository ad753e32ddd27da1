/** The JSON kernel: what is done for every byte of a record. `Kernel` in lib/sources/json/kernel.ts describes these. */

export { gtidIn } from "./fields";
export { END_OF_ROW, forgetRows } from "./images";
export {
  allocate,
  allocatedBytes,
  BLOCK,
  BODIES,
  ENTRIES,
  MAX_BLOCK_BYTES,
  MAX_MESSAGES,
  MESSAGES,
  RECORDS,
  SEQUENCES,
} from "./memory";
export { bodiesEnd, entryCount, logMessages, nextMessage } from "./messages";
export { MAX_DEPTH, skipByte, skipColon, skipSpace, skipString, skipValue } from "./scan";
export {
  DICTIONARY,
  dictionaries,
  fill,
  fillImages,
  forgetAll,
  IMAGES,
  newField,
  readRecord,
  VALUE,
} from "./templates";
export { add, find, giveRecipe, keep, lengthOf, meaningOf, newTrie } from "./trie";
