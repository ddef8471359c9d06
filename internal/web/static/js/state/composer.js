/** @import {Command, Draft, Mode, Offer, Question} from '../types.js' */
/** @import {Shelf} from '../host/shelf.js' */
/** @import {Drafts} from './drafts.js' */
/** @import {Key} from './keys.js' */
/** @import {Outbox} from './outbox.js' */
import { formatBytes } from '../format.js';
import { t } from '../strings.js';
import { EMPTY, NEW, holds, provisionalId } from './drafts.js';
import { isComposing, modeOf } from './keys.js';
import { isImage, newId } from './message.js';
import { predict } from './placement.js';

/** The command that, given no argument, opens a popup in place of running. */
const POPUP = 'model';
/** The shelf's keys for the model and the agent of a new session. */
const [MODEL, AGENT] = ['model', 'agent'];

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
 * @property {() => void} changed
 * @property {() => void} chooseModel
 * @property {(sessionId: string) => void} open Shows the session that a first message is for.
 * @property {() => Question | undefined} review The session's plan, while it waits for a verdict.
 * @property {(question: Question, text: string) => Promise<boolean>} requestChanges Reports whether the host took the feedback.
 */

/** Decides what becomes of a draft: all of it is sent, or all of it stays with the reason. */
export class Composer {
  sessionId = NEW;
  /** @type {Offer | undefined} Until it is known, the host does all the checking. */
  offer;
  /** @type {string | undefined} */
  #model;
  /** @type {string} */
  #agent;
  #reviewing = false;
  #highlighted = 0;
  #menuDismissed = false;
  #needs;

  /** @param {Needs} needs */
  constructor(needs) {
    this.#needs = needs;
    this.#model = needs.shelf.read(MODEL) || undefined;
    this.#agent = needs.shelf.read(AGENT) ?? '';
  }

  /** The model of a new session, if one was chosen that the host still has. */
  get model() {
    return this.offer?.models.find(({ name }) => name === this.#model)?.name;
  }

  set model(name) {
    this.#model = name;
    this.#needs.shelf.write(MODEL, name ?? '');
  }

  /** The agent of a new session, or nothing. One that has been deleted stays, for the host to refuse: without it, the session would have every tool. */
  get agent() {
    return this.#agent;
  }

  /** An agent brings its own model, so choosing one undoes an earlier choice of model. */
  set agent(reference) {
    this.#agent = reference;
    this.#needs.shelf.write(AGENT, reference);
    this.model = undefined;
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

  dismissRefusal() {
    this.#change({ refusal: undefined });
  }

  /**
   * Takes what it can, and names the rest in one notice.
   * @param {File[]} files
   * @param {string[]} [folders] The names of those that were dropped with them.
   */
  attach(files, folders = []) {
    const problems = folders.map((name) => t('isFolder', { name }));
    for (const file of files) {
      const problem = this.#checkFile(file);
      if (problem) {
        problems.push(problem);
        continue;
      }
      const image = { id: newId(), name: file.name, type: file.type, size: file.size };
      this.#change({ images: [...this.draft.images, image] });
      this.#needs.shelf.putImage(image.id, file);
    }
    if (problems.length > 0) this.#needs.notify([...new Set(problems)].join('\n'));
  }

  /** @param {string} id */
  detach(id) {
    const images = this.draft.images.filter((image) => image.id !== id);
    if (this.running?.submission.images.some((image) => image.id === id)) return this.#needs.notify(t('commandRunning'));
    this.#change({ images });
    void this.#needs.shelf.dropImage(id);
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
    const { draft } = this;
    const line = parseCommand(draft.text);
    const review = !line && mode === 'queue' ? this.#needs.review() : undefined;
    const refusal = this.#checkRunning(draft) ?? this.#checkSize(draft) ?? (line && this.#checkCommand(line.name, draft))
      ?? (review && draft.images.length > 0 ? t('feedbackTakesNoImages') : undefined);
    this.#menuDismissed = true;
    this.#change({ refusal });
    if (refusal) return;
    if (line?.name === POPUP && !line.rest.trim() && draft.images.length === 0) return this.#openPopup();
    if (review) void this.#requestChanges(review);
    else this.#send(line ? 'command' : mode);
  }

  /** @param {Mode | 'command'} mode */
  #send(mode) {
    const { drafts, outbox, busy, open } = this.#needs;
    const from = this.sessionId;
    const sessionId = from === NEW ? provisionalId(newId()) : from;
    /** @type {(fields: Draft & {rpcId: string, mode: Mode | 'command', model?: string, agent?: string}) => void} */
    const add = ({ text, images, rpcId, mode, model, agent }) => {
      outbox.add({ text, images, rpcId, sessionId, mode, model, agent, placement: predict(mode, busy(), outbox.of(sessionId)) });
    };
    // What was taken back unchanged goes under its old rpcId, in case the host has it.
    const unsure = mode === 'command' ? undefined : drafts.unsure(from);
    if (unsure) drafts.consume(from, unsure);
    const { draft, blank } = this;
    // A command stays in the draft until it has succeeded.
    if (mode === 'command') drafts.move(from, sessionId);
    else drafts.set(from, EMPTY);
    if (unsure) add(unsure);
    if (!blank) add({ ...draft, rpcId: newId(), mode, model: this.model, agent: this.agent || undefined });
    if (from === NEW) open(sessionId);
  }

  /**
   * A message would wait until the plan has been approved, which is too late for it to matter.
   * @param {Question} review
   */
  async #requestChanges(review) {
    if (this.#reviewing) return;
    const { sessionId, draft } = this;
    this.#reviewing = true;
    if (await this.#needs.requestChanges(review, draft.text)) this.#needs.drafts.consume(sessionId, draft);
    this.#reviewing = false;
    this.#needs.changed();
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
    this.#needs.drafts.change(this.sessionId, change);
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
    if (!command.input?.images && draft.images.some(({ type }) => isImage(type))) return t('commandTakesNoImages', { name });
    return !command.input?.files && draft.images.some(({ type }) => !isImage(type)) ? t('commandTakesNoFiles', { name }) : undefined;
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
   * Refuses only what is plainly over a limit: the host judges the rest by its bytes.
   * @param {File} file
   */
  #checkFile({ name, type, size }) {
    if (size === 0) return t('emptyFile', { name });
    if (!this.offer) return undefined;
    const { images, files } = this.offer.limits;
    if (!images || !files) return t('attachmentsDisabled');
    const image = isImage(type);
    const [maxBytes, maxCount] = image ? [images.maxImageBytes, images.maxImages] : [files.maxFileBytes, files.maxFiles];
    if (size > maxBytes) return t('imageTooLarge', { name, limit: formatBytes(maxBytes) });
    const alike = this.draft.images.filter((other) => isImage(other.type) === image);
    return alike.length >= maxCount ? t(image ? 'tooManyImages' : 'tooManyFiles', { name, limit: maxCount }) : undefined;
  }
}
