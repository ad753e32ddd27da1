/**
 * Finds which known text stands at an address without scanning for its end: a Patricia tree picks the one candidate by
 * a few telling bytes, and one comparison confirms it. No text may be the beginning of another.
 */
import { agreement, byteAt } from "../bytes";
import { allocate } from "./memory";

@unmanaged
export class Trie {
  /** The only text below this node, or any one of them if it branches. */
  known: KnownText | null = null;
  /** A node for each value of the byte at `offset`, before which all texts below agree. */
  branches: usize = 0;
  offset: usize = 0;
}

/** A stretch of JSON that has been seen before. It is also the trie of what has been seen to follow it. */
@unmanaged
export class KnownText extends Trie {
  bytes: usize = 0;
  length: usize = 0;
  /** A number that JavaScript has given it. */
  meaning: i32 = 0;
  /** Only a template's last text may have one. */
  recipe: usize = 0;
}

export function newTrie(): Trie {
  return changetype<Trie>(allocate(offsetof<Trie>()));
}

export function find(trie: Trie, at: usize): KnownText | null {
  let node = trie;
  while (node.branches !== 0) {
    const next = load<usize>(branchOf(node, byteAt(at + node.offset)));
    if (next === 0) return null;
    node = changetype<Trie>(next);
  }
  const known = node.known;
  return known && agreement(known.bytes, at, known.length) === known.length ? known : null;
}

/** Adds a text that `find` did not know. Its bytes are a copy that `keep` has made. */
export function add(trie: Trie, bytes: usize, length: usize, meaning: i32): KnownText {
  const added = changetype<KnownText>(allocate(offsetof<KnownText>()));
  added.bytes = bytes;
  added.length = length;
  added.meaning = meaning;
  let node = trie;
  for (let known = node.known; known; known = node.known) {
    const limit = node.branches !== 0 ? node.offset : length;
    const agreed = agreement(known.bytes, bytes, limit);
    if (node.branches === 0 || agreed < limit) branchAt(node, agreed, known);
    const branch = branchOf(node, byteAt(bytes + agreed));
    if (load<usize>(branch) === 0) store<Trie>(branch, newTrie());
    node = load<Trie>(branch);
  }
  node.known = added;
  return added;
}

export function keep(start: usize, end: usize): usize {
  const copy = allocate(end - start);
  memory.copy(copy, start, end - start);
  return copy;
}

export function meaningOf(known: KnownText): i32 {
  return known.meaning;
}

export function lengthOf(known: KnownText): usize {
  return known.length;
}

export function giveRecipe(known: KnownText, recipe: usize): void {
  known.recipe = recipe;
}

function branchOf(node: Trie, byte: u32): usize {
  return node.branches + byte * sizeof<usize>();
}

function branchAt(node: Trie, offset: usize, known: KnownText): void {
  const below = newTrie();
  below.known = known;
  below.branches = node.branches;
  below.offset = node.offset;
  node.branches = allocate(256 * sizeof<usize>());
  node.offset = offset;
  store<Trie>(branchOf(node, byteAt(known.bytes + offset)), below);
}
