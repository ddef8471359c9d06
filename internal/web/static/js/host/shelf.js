/** @import {LocalImage, Upload} from '../types.js' */
import { t } from '../strings.js';
import { Refusal } from './request.js';

/** Starts the keys of every account's records. Those that belong to no account have a colon next. */
const PREFIX = 'troupe';
const UNOWNED = `${PREFIX}:`;
const IMAGES = 'images';

/** @typedef {Pick<BrowserShelf, 'read' | 'readAll' | 'write' | 'remove' | 'putImage' | 'dropImage' | 'upload'>} Shelf */

/**
 * What the browser keeps for one account across a reload. Records go to localStorage, whose
 * writes are done when they return; the bytes of images go to IndexedDB. Where either is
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
  #account;
  #prefix;
  #notify;

  /**
   * @param {{account: string, tenant: string}} owner What the operator writes as a tenant is neither the operator's own nor that tenant's.
   * @param {(text: string) => void} notify
   */
  constructor({ account, tenant }, notify) {
    this.#account = `${PREFIX}/${encodeURIComponent(account)}`;
    this.#prefix = `${this.#account}${tenant && `/${encodeURIComponent(tenant)}`}:`;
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
    return readKey(this.#prefix + key);
  }

  /** @param {string} prefix */
  readAll(prefix) {
    return keysWith(this.#prefix + prefix).flatMap((key) => readKey(key) ?? []);
  }

  /**
   * Reports whether the record will survive a reload.
   * @param {string} key
   * @param {unknown} value
   */
  write(key, value) {
    try {
      localStorage.setItem(this.#prefix + key, JSON.stringify(value));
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
    attempt(() => localStorage.removeItem(this.#prefix + key));
  }

  /** @param {(key: string) => void} changed Is told of each record that another tab changes. */
  watch(changed) {
    addEventListener('storage', ({ key }) => key?.startsWith(this.#prefix) && changed(key.slice(this.#prefix.length)));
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
    return this.#transact('readwrite', (store) => store.delete(id)).catch(() => {});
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

  /**
   * Takes over the records from before they were kept by account, where they prove to be this one's.
   * @param {(sessionId: string) => Promise<boolean>} owns
   */
  async claimUnowned(owns) {
    for (const key of [...keysWith(`${UNOWNED}draft:`), ...keysWith(`${UNOWNED}outbox:`)]) {
      const [record, name] = [readKey(key), key.slice(UNOWNED.length)];
      if (record && (await owns(record.sessionId ?? name.split(':')[1])) && this.write(name, record)) localStorage.removeItem(key);
    }
  }

  /** Deletes the images that no record of any account cites. */
  async sweep() {
    const stored = await this.#transact('readonly', (store) => store.getAllKeys()).catch(() => []);
    const cited = new Set(keysWith(PREFIX).flatMap((key) => readKey(key)?.images ?? []).map((/** @type {LocalImage} */ image) => image.id));
    await Promise.all(stored.map(String).filter((id) => !cited.has(id) && !this.#blobs.has(id)).map((id) => this.dropImage(id)));
  }

  /** Removes all that the account has written, as whichever tenant. */
  async clear() {
    for (const key of [...keysWith(`${this.#account}:`), ...keysWith(`${this.#account}/`)]) localStorage.removeItem(key);
    this.#unsaved.clear();
    this.#blobs.clear();
    await this.sweep();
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

/** Choices that belong to the browser and to no account, such as the theme. */
export const preferences = {
  /** @type {(name: string) => any} */
  read: (name) => readKey(UNOWNED + name),
  /** @type {(name: string, value: unknown) => void} */
  write: (name, value) => attempt(() => localStorage.setItem(UNOWNED + name, JSON.stringify(value))),
};

/** @param {string} key */
function readKey(key) {
  return attempt(() => JSON.parse(localStorage.getItem(key) ?? 'null')) ?? undefined;
}

/** @param {string} prefix */
function keysWith(prefix) {
  return attempt(() => Object.keys(localStorage).filter((key) => key.startsWith(prefix))) ?? [];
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
