/** @import {LocalImage, Upload} from '../types.js' */
import { t } from '../strings.js';
import { Refusal } from './api.js';

const PREFIX = 'troupe:';
const IMAGES = 'images';

/** @typedef {Pick<BrowserShelf, 'read' | 'readAll' | 'write' | 'remove' | 'putImage' | 'dropImage' | 'upload'>} Shelf */

/**
 * What the browser keeps across a reload. Records go to localStorage, whose writes
 * are done when they return; the bytes of images go to IndexedDB. Where either is
 * full or forbidden the page works from memory, and says so.
 */
export class BrowserShelf {
  /** @type {Map<string, Promise<Blob>>} */
  #blobs = new Map();
  /** @type {Map<string, Promise<string>>} */
  #previews = new Map();
  /** @type {Set<string>} Keys and image ids that a reload would lose. */
  #unsaved = new Set();
  /** @type {Promise<IDBDatabase> | undefined} */
  #database;
  #notify;

  /** @param {(text: string) => void} notify */
  constructor(notify) {
    this.#notify = notify;
  }

  get saved() {
    return this.#unsaved.size === 0;
  }

  /**
   * @param {string} key
   * @returns {any}
   */
  read(key) {
    return attempt(() => JSON.parse(localStorage.getItem(PREFIX + key) ?? 'null')) ?? undefined;
  }

  /** @param {string} prefix */
  readAll(prefix) {
    return this.#keys().filter((key) => key.startsWith(prefix)).flatMap((key) => this.read(key) ?? []);
  }

  /**
   * Reports whether the record will survive a reload.
   * @param {string} key
   * @param {unknown} value
   */
  write(key, value) {
    try {
      localStorage.setItem(PREFIX + key, JSON.stringify(value));
      this.#unsaved.delete(key);
      return true;
    } catch {
      if (!this.#unsaved.has(key)) this.#notify(t('notSaved'));
      this.#unsaved.add(key);
      return false;
    }
  }

  /** @param {string} key */
  remove(key) {
    this.#unsaved.delete(key);
    attempt(() => localStorage.removeItem(PREFIX + key));
  }

  /** @param {(key: string) => void} changed Is told of each record that another tab changes. */
  watch(changed) {
    addEventListener('storage', ({ key }) => key?.startsWith(PREFIX) && changed(key.slice(PREFIX.length)));
  }

  /**
   * Keeps a copy, since a picked file may change on disk. The copy has no type,
   * so that an SVG's preview can never be opened as a document.
   * @param {string} id
   * @param {Blob} file
   */
  putImage(id, file) {
    const blob = file.arrayBuffer().then((bytes) => new Blob([bytes], { type: 'application/octet-stream' }));
    this.#blobs.set(id, blob);
    this.#unsaved.add(id);
    blob.then((copy) => this.#blobs.has(id) ? this.#transact('readwrite', (store) => store.put(copy, id)) : undefined).then(
      () => this.#unsaved.delete(id),
      () => this.#notify(t('notSaved')),
    );
  }

  /** @param {string} id */
  dropImage(id) {
    this.#previews.get(id)?.then(URL.revokeObjectURL, () => {});
    for (const held of [this.#blobs, this.#previews, this.#unsaved]) held.delete(id);
    // What can't be deleted now is swept later.
    this.#transact('readwrite', (store) => store.delete(id)).catch(() => {});
  }

  /** @param {string} id */
  preview(id) {
    const url = this.#previews.get(id) ?? this.#blob(id).then(URL.createObjectURL);
    this.#previews.set(id, url);
    url.catch(() => this.#previews.delete(id));
    return url;
  }

  /**
   * @param {LocalImage} image
   * @returns {Promise<Upload>}
   */
  async upload({ id, name, type }) {
    try {
      return { mediaType: type, name, data: await base64(await this.#blob(id)) };
    } catch {
      throw new Refusal(400, { detail: t('imageLost', { name }) });
    }
  }

  /** Deletes the images that no record cites. */
  async sweep() {
    const stored = await this.#transact('readonly', (store) => store.getAllKeys()).catch(() => []);
    const cited = new Set(this.readAll('').flatMap((record) => record.images ?? []).map((/** @type {LocalImage} */ image) => image.id));
    for (const id of stored.map(String)) if (!cited.has(id) && !this.#blobs.has(id)) this.dropImage(id);
  }

  async clear() {
    for (const key of this.#keys()) this.remove(key);
    this.#unsaved.clear();
    await this.#transact('readwrite', (store) => store.clear()).catch(() => {});
  }

  #keys() {
    const keys = attempt(() => Object.keys(localStorage)) ?? [];
    return keys.filter((key) => key.startsWith(PREFIX)).map((key) => key.slice(PREFIX.length));
  }

  /**
   * @param {string} id
   * @returns {Promise<Blob>}
   */
  async #blob(id) {
    // Another tab writes a draft at once, and its images a moment later.
    for (let look = 0; look < 10; look++) {
      const blob = await (this.#blobs.get(id) ?? this.#transact('readonly', (store) => store.get(id)));
      if (blob) return blob;
      await new Promise((resolve) => setTimeout(resolve, 300));
    }
    throw new Error(`the image ${id} is not on the shelf`);
  }

  /**
   * @template T
   * @param {IDBTransactionMode} mode
   * @param {(store: IDBObjectStore) => IDBRequest<T>} act
   * @returns {Promise<T>}
   */
  async #transact(mode, act) {
    this.#database ??= new Promise((resolve, reject) => {
      const opening = indexedDB.open('troupe');
      opening.onupgradeneeded = () => opening.result.createObjectStore(IMAGES);
      opening.onsuccess = () => resolve(opening.result);
      opening.onerror = () => reject(opening.error);
    });
    const transaction = (await this.#database).transaction(IMAGES, mode);
    const request = act(transaction.objectStore(IMAGES));
    return new Promise((resolve, reject) => {
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    });
  }
}

/**
 * @template T
 * @param {() => T} access
 */
function attempt(access) {
  try {
    return access();
  } catch {
    return undefined;
  }
}

/**
 * @param {Blob} blob
 * @returns {Promise<string>}
 */
export function base64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ''));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}
