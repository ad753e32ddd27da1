/**
 * Whole-file writes that stay atomic between processes, whenever one of them is killed. In a durable folder they
 * also outlast a power cut: a file is on the disk before it gets its name, and the name before the write returns.
 *
 * A file is created by hard-linking a finished draft, which fails if the name is taken. A file is swapped under a
 * lock, which is a folder holding the writer's drafts: renaming a folder onto another succeeds only if that is empty,
 * and moving the last draft into place both commits and unlocks. So a lock can be broken at any time, by deleting the
 * drafts: a holder that was only slow has nothing left to commit, and starts again.
 */
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join, resolve, sep } from "node:path";
import { setImmediate as immediately, setTimeout as sleep } from "node:timers/promises";
import { DiskSync } from "./disk-sync.ts";
import { codeOf, expect, succeeds, unless } from "./error-codes.ts";

/** Begins the names of drafts and of the lock. Lake readers pass over names that start with a dot. */
const SCRATCH = ".tailrace-";
const DRAFT_OWNER = /^\.tailrace-(\d+)-/;
const LOCK_PATIENCE_MS = 250;
const LOCK_POLL_MS = 2;
const MISSING = ["ENOENT", "ENOTDIR", "EISDIR"];
const OCCUPIED = ["ENOTEMPTY", "EEXIST"];

interface Turn {
  readonly name: string;
  readonly body: Buffer | string;
  work(draft: string): void;
}

interface Gathering {
  readonly turns: Turn[];
  readonly done: Promise<void>;
}

export interface FolderOptions {
  readonly durable?: boolean;
}

/** Paths are relative to the folder. */
export class AtomicFolder {
  private readonly root: string;
  private readonly lock: string;
  private readonly disk: DiskSync | undefined;
  /** Begins the names of this writer's drafts, once it has made one. */
  private draftStem: string | undefined;
  private draftCount = 0;
  private gathering: Gathering | undefined;

  constructor(root: string, { durable }: FolderOptions = {}) {
    this.disk = durable ? new DiskSync() : undefined;
    this.root = resolve(root);
    this.lock = join(this.root, `${SCRATCH}lock`);
  }

  async read(path: string): Promise<Buffer | undefined> {
    return readFile(this.pathTo(path)).catch((error) => expect(error, MISSING));
  }

  readSmall(path: string): Buffer | undefined {
    return unless(MISSING, () => fs.readFileSync(this.pathTo(path)));
  }

  readRange(path: string, start: number, end: number): Buffer | undefined {
    return unless(MISSING, () => {
      const descriptor = fs.openSync(this.pathTo(path), "r");
      try {
        const bytes = Buffer.allocUnsafe(end - start);
        return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, bytes.length, start));
      } finally {
        fs.closeSync(descriptor);
      }
    });
  }

  stat(path: string): fs.Stats | undefined {
    return unless(MISSING, () => fs.statSync(this.pathTo(path)));
  }

  entries(path: string): fs.Dirent[] {
    const entries = unless(MISSING, () => fs.readdirSync(this.pathTo(path), { withFileTypes: true })) ?? [];
    return path === "" ? entries.filter(({ name }) => !name.startsWith(SCRATCH)) : entries;
  }

  /** False if the path is taken. */
  async create(path: string, pieces: readonly Uint8Array[]): Promise<boolean> {
    return this.place(this.pathTo(path), pieces).catch(this.naming(path));
  }

  private async place(target: string, pieces: readonly Uint8Array[]): Promise<boolean> {
    const draft = this.pathTo(this.draftName());
    try {
      writePieces(draft, pieces);
      await this.disk?.contents(draft);
      const created = this.link(draft, target);
      // Also if it is taken: its writer may have been killed before it could sync.
      await this.disk?.name(target);
      return created;
    } finally {
      unless(MISSING, () => fs.unlinkSync(draft));
    }
  }

  /** False if the file is missing, or `accepts` turns down what it holds. */
  async swap(path: string, body: Buffer | string, accepts: (current: Buffer) => boolean): Promise<boolean> {
    for (;;) {
      const outcome = await this.locked(body, (draft) => {
        const current = this.readSmall(path);
        if (!current || !accepts(current)) return "refused";
        return unless(["ENOENT"], () => {
          fs.renameSync(draft, this.pathTo(path));
          return "swapped";
        });
      }).catch(this.naming(path));
      if (!outcome) continue;
      await this.disk?.name(this.pathTo(path));
      return outcome === "swapped";
    }
  }

  /** Also removes the folders that this leaves empty. Locks, so that a swap under way cannot bring a file back. */
  async remove(paths: readonly string[]): Promise<void> {
    for (const path of paths.filter((path) => this.stat(path)?.isFile())) {
      await this.locked("", () => unless(MISSING, () => fs.unlinkSync(this.pathTo(path))));
      let folder = dirname(path);
      while (folder !== "." && removeIfEmpty(this.pathTo(folder))) folder = dirname(folder);
      await this.disk?.contents(this.pathTo(folder));
    }
  }

  /** `join` would go over every character, which is felt with many small files. */
  private pathTo(path: string): string {
    return `${this.root}${sep}${path}`;
  }

  /** A full disk's error names no file, and the others name a draft. */
  private naming(path: string): (cause: Error) => never {
    return (cause) => {
      throw new Error(`Could not write ${this.pathTo(path)}: ${cause.message}`, { cause });
    };
  }

  private link(draft: string, target: string): boolean {
    const folder = dirname(target);
    // `remove` may take an empty folder away again, hence the loop.
    for (;;) {
      if (!fs.existsSync(folder)) {
        unless(["ENOENT"], () => fs.mkdirSync(folder, { recursive: true }));
        this.disk?.madeFolders(folder);
      }
      try {
        fs.linkSync(draft, target);
        return true;
      } catch (error) {
        if (codeOf(error) === "EEXIST") return false;
        if (codeOf(error) !== "ENOENT" || !fs.existsSync(draft)) throw error;
      }
    }
  }

  /** Locking costs more than a swap does, so all that are asked for together share one lock. */
  private async locked<T>(body: Buffer | string, work: (draft: string) => T): Promise<T> {
    const name = this.draftName();
    this.gathering ??= this.gather();
    const { turns, done } = this.gathering;
    let result!: T;
    turns.push({
      name,
      body,
      work(draft) {
        result = work(draft);
      },
    });
    await done;
    return result;
  }

  private gather(): Gathering {
    const turns: Turn[] = [];
    const done = immediately().then(() => {
      this.gathering = undefined;
      return this.takeTurns(turns);
    });
    return { turns, done };
  }

  private async takeTurns(turns: readonly Turn[]): Promise<void> {
    const claim = this.pathTo(this.draftName());
    fs.mkdirSync(claim);
    for (const { name, body } of turns) fs.writeFileSync(join(claim, name), body);
    await Promise.all(turns.map(({ name, body }) => body.length > 0 && this.disk?.contents(join(claim, name))));
    for (let waitedMs = 0; !tryRename(claim, this.lock); waitedMs += LOCK_POLL_MS) {
      if (waitedMs >= LOCK_PATIENCE_MS) removeDrafts(this.lock, () => true);
      await sleep(LOCK_POLL_MS);
    }
    try {
      for (const { name, work } of turns) work(join(this.lock, name));
    } finally {
      removeDrafts(this.lock, (_, name) => turns.some((turn) => turn.name === name));
      removeIfEmpty(this.lock);
    }
  }

  /** The first write clears what killed processes left behind. */
  private draftName(): string {
    if (!this.draftStem) {
      fs.mkdirSync(this.root, { recursive: true });
      for (const folder of [this.root, this.lock]) removeDrafts(folder, (owner) => !isRunning(owner));
      removeIfEmpty(this.lock);
      this.draftStem = `${SCRATCH}${process.pid}-${randomUUID()}`;
    }
    return `${this.draftStem}-${++this.draftCount}`;
  }
}

/** Handing a write to another thread costs more than doing it. */
function writePieces(path: string, pieces: readonly Uint8Array[]): void {
  const descriptor = fs.openSync(path, "wx");
  try {
    for (const piece of pieces) fs.writeFileSync(descriptor, piece);
  } finally {
    fs.closeSync(descriptor);
  }
}

function removeDrafts(folder: string, chosen: (owner: number, name: string) => boolean): void {
  for (const name of unless(MISSING, () => fs.readdirSync(folder)) ?? []) {
    const owner = DRAFT_OWNER.exec(name)?.[1];
    if (owner && chosen(Number(owner), name)) fs.rmSync(join(folder, name), { recursive: true, force: true });
  }
}

const tryRename = (from: string, to: string) => succeeds(OCCUPIED, () => fs.renameSync(from, to));
const removeIfEmpty = (folder: string) => succeeds([...OCCUPIED, ...MISSING], () => fs.rmdirSync(folder));

function isRunning(pid: number): boolean {
  // EPERM is another user's process.
  return succeeds(["ESRCH"], () => unless(["EPERM"], () => process.kill(pid, 0)));
}
