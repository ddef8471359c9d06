/** @import {Command, Draft, Mode, Offer} from '../types.js' */
/** @import {Shelf} from '../host/shelf.js' */
/** @import {Drafts} from './drafts.js' */
/** @import {Key} from './keys.js' */
/** @import {Outbox} from './outbox.js' */
import { formatBytes, t } from '../strings.js';
import { EMPTY, NEW, holds } from './drafts.js';
import { isComposing, modeOf } from './keys.js';
import { newId } from './message.js';
import { predict } from './placement.js';

/** The command that, given no argument, opens a popup in place of running. */
const POPUP = 'model';

/**
 * Splits "/Name the rest" as the host does. "/usr/bin is missing" is not a command.
 * @param {string} text
 */
export function parseCommand(text) {
  const match = /^\/([a-z][a-z0-9_-]{0,63})(?=\s|$)/i.exec(text);
  return match ? { name: match[1].toLowerCase(), rest: text.slice(match[0].length) } : undefined;
}

/**
 * @typedef {object} Needs
 * @property {Shelf} shelf
 * @property {Drafts} drafts
 * @property {Outbox} outbox
 * @property {() => boolean} busy
 * @property {(text: string) => void} notify
 * @property {() => void} chooseModel
 */

/** Decides what becomes of a draft: all of it is sent, or all of it stays and a notice says why. */
export class Composer {
  sessionId = NEW;
  /** @type {Offer | undefined} Until it is known, the host does all the checking. */
  offer;
  /** @type {string | undefined} The model of a new session, if not the default. */
  model;
  #highlighted = 0;
  #menuDismissed = false;
  #needs;

  /** @param {Needs} needs */
  constructor(needs) {
    this.#needs = needs;
  }

  get draft() {
    return this.#needs.drafts.get(this.sessionId);
  }

  get blank() {
    return !/\S/.test(this.draft.text) && this.draft.images.length === 0;
  }

  /** The commands whose name is being typed, with an exact match first. */
  get menu() {
    const typed = /^\/([\w-]*)$/.exec(this.draft.text)?.[1].toLowerCase();
    if (typed === undefined || this.#menuDismissed) return [];
    const matches = this.offer?.commands.filter(({ name }) => name.startsWith(typed)) ?? [];
    return matches.sort((a, b) => Number(b.name === typed) - Number(a.name === typed));
  }

  /** @returns {Command | undefined} */
  get highlighted() {
    return this.menu[this.#highlighted] ?? this.menu[0];
  }

  /** The command that has claimed the draft: its name is complete, and its arguments follow. */
  get claim() {
    const line = parseCommand(this.draft.text);
    return line?.rest ? this.#command(line.name) : undefined;
  }

  /** The command that the host has yet to answer. */
  get running() {
    return this.#needs.outbox.of(this.sessionId).find(({ submission }) => submission.mode === 'command');
  }

  /** @param {string} text */
  type(text) {
    this.#highlighted = 0;
    this.#menuDismissed = false;
    this.#change({ text });
  }

  /** @param {File[]} files */
  attach(files) {
    for (const file of files) {
      const problem = this.#checkFile(file);
      if (problem) {
        this.#needs.notify(problem);
        continue;
      }
      const image = { id: newId(), name: file.name, type: file.type, size: file.size };
      this.#change({ images: [...this.draft.images, image] });
      this.#needs.shelf.putImage(image.id, file);
    }
  }

  /** @param {string} id */
  detach(id) {
    const images = this.draft.images.filter((image) => image.id !== id);
    if (this.running?.submission.images.some((image) => image.id === id)) return this.#needs.notify(t('commandRunning'));
    this.#change({ images });
    this.#needs.shelf.dropImage(id);
  }

  /**
   * Picks a command from the menu. The images stay where they are.
   * @param {Command} command
   */
  pick(command) {
    if (command.name === POPUP) this.#openPopup();
    else this.type(`/${command.name} `);
  }

  /**
   * Acts on a key, and reports whether it did.
   * @param {Key} key
   */
  press(key) {
    if (isComposing(key)) return false;
    if (this.highlighted && this.#pressInMenu(key, this.highlighted)) return true;
    const mode = modeOf(key);
    if (mode) this.submit(mode);
    return mode !== undefined;
  }

  /** @param {Mode} mode */
  submit(mode) {
    if (this.blank) return;
    const { drafts, outbox, busy, notify } = this.#needs;
    const { sessionId, draft, model } = this;
    const line = parseCommand(draft.text);
    const problem = this.#checkRunning(draft) ?? this.#checkSize(draft) ?? (line && this.#checkCommand(line.name, draft));
    this.#menuDismissed = true;
    if (problem) return notify(problem);
    if (line?.name === POPUP && !line.rest.trim() && draft.images.length === 0) return this.#openPopup();

    // A command stays in the draft until it has succeeded.
    if (!line) drafts.set(sessionId, EMPTY);
    const placement = predict(mode, busy(), outbox.of(sessionId));
    outbox.add({ ...draft, rpcId: newId(), sessionId, mode: line ? 'command' : mode, placement, model });
  }

  /**
   * @param {Key} key
   * @param {Command} command
   */
  #pressInMenu(key, command) {
    const size = this.menu.length;
    if (key.key === 'ArrowDown') this.#highlighted = (this.#highlighted + 1) % size;
    else if (key.key === 'ArrowUp') this.#highlighted = (this.#highlighted + size - 1) % size;
    else if (key.key === 'Escape') this.#menuDismissed = true;
    else if (key.key === 'Tab' && !key.shiftKey) this.type(`/${command.name} `);
    else if (modeOf(key) && parseCommand(this.draft.text)?.name !== command.name) this.pick(command);
    else return false;
    return true;
  }

  #openPopup() {
    this.type('');
    this.#needs.chooseModel();
  }

  /** @param {Partial<Draft>} change */
  #change(change) {
    this.#needs.drafts.set(this.sessionId, { ...this.draft, ...change });
  }

  /** @param {string} name */
  #command(name) {
    return this.offer?.commands.find((command) => command.name === name);
  }

  /** @param {Draft} draft */
  #checkRunning(draft) {
    const sent = this.running?.submission;
    const again = sent && (draft.text.startsWith(sent.text) || draft.images.some((image) => holds(sent, image)));
    return again ? t('commandRunning') : undefined;
  }

  /**
   * @param {string} name
   * @param {Draft} draft
   */
  #checkCommand(name, draft) {
    if (!this.offer) return undefined;
    const command = this.#command(name);
    if (!command) return t('unknownCommand', { name });
    return draft.images.length > 0 && !command.input?.images ? t('commandTakesNoImages', { name }) : undefined;
  }

  /** @param {Draft} draft */
  #checkSize({ text, images }) {
    const limits = this.offer?.limits;
    if (limits && new TextEncoder().encode(text).length > limits.maxTextBytes) return t('textTooLong', { limit: formatBytes(limits.maxTextBytes) });
    if (limits?.images && images.reduce((sum, image) => sum + image.size, 0) > limits.images.maxMessageBytes) {
      return t('imagesTooLarge', { limit: formatBytes(limits.images.maxMessageBytes) });
    }
    return undefined;
  }

  /**
   * Refuses only what is plainly no image: the host judges the rest by its bytes.
   * @param {File} file
   */
  #checkFile({ name, type, size }) {
    if (size === 0 || !/^(image\/|application\/octet-stream$|$)/.test(type)) return t('notAnImage', { name });
    if (!this.offer) return undefined;
    const limits = this.offer.limits.images;
    if (!limits) return t('imagesDisabled');
    if (size > limits.maxImageBytes) return t('imageTooLarge', { name, limit: formatBytes(limits.maxImageBytes) });
    return this.draft.images.length >= limits.maxImages ? t('tooManyImages', { limit: limits.maxImages }) : undefined;
  }
}
