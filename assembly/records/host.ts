/** What the kernel leaves to JavaScript: see `Failures` and `Learner` in lib/sources/json/kernel.ts. */

export declare function malformed(at: usize): void;
export declare function tooDeep(): void;
export declare function halfSurrogate(at: usize): void;
export declare function outOfMemory(): void;
export declare function learnMember(trie: usize, layout: i32, at: usize): usize;
export declare function readDictionary(at: usize): i32;
export declare function dictionaryEnd(): usize;
export declare function learnPairing(recipe: i32, keyStart: usize, keyEnd: usize, image: usize, oldImage: usize): usize;
export declare function parseGtid(start: usize, end: usize): f64;
export declare function parseTime(start: usize, end: usize): f64;
