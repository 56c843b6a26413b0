import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { writeWhole } from '../whole-file.ts';

/** Numbered blobs in a folder, each beside its record, so that a later process finds them again. */
export class Shelf<Item extends { id: number }> {
  private readonly items = new Map<number, Item>();
  private readonly lastIdFile: string;
  private lastId: number;

  constructor(private readonly folder: string) {
    mkdirSync(folder, { recursive: true });
    const records = readdirSync(folder)
      .filter((name) => name.endsWith('.json'))
      .map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')) as Item);
    for (const item of records.sort((a, b) => a.id - b.id)) this.items.set(item.id, item);
    this.lastIdFile = join(folder, 'last-id');
    this.lastId = existsSync(this.lastIdFile) ? Number(readFileSync(this.lastIdFile, 'utf8')) : 0;
  }

  /** Oldest first. */
  all(): Item[] {
    return [...this.items.values()];
  }

  get(id: number): Item | undefined {
    return this.items.get(id);
  }

  blobFile(id: number): string {
    return join(this.folder, `${id}.blob`);
  }

  /** Moves `file` onto the shelf, under a number that was never used before. */
  add(file: string, record: Omit<Item, 'id'>): Item {
    const item = { ...record, id: ++this.lastId } as Item;
    writeWhole(this.lastIdFile, String(item.id));
    renameSync(file, this.blobFile(item.id));
    this.save(item);
    return item;
  }

  save(item: Item): void {
    writeWhole(join(this.folder, `${item.id}.json`), JSON.stringify(item));
    this.items.set(item.id, item);
  }

  remove(id: number): void {
    this.items.delete(id);
    for (const file of [join(this.folder, `${id}.json`), this.blobFile(id)]) rmSync(file, { force: true });
  }
}
