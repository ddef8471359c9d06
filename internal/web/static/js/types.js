// The shapes of the HTTP API, as far as the page reads them, and the page's own.

/** @typedef {'queue' | 'steer'} Mode */
/** @typedef {'transcript' | 'queued' | 'steering'} Placement */
/** @typedef {'user' | 'command' | 'goal' | 'parent' | 'report' | 'notice' | 'timer'} Source */
/** @typedef {{attachmentId: string, width: number, height: number, name?: string}} Ref */
/** @typedef {{mediaType: string, data: string, name: string}} Upload */
/** @typedef {{inputTokens: number, outputTokens: number, cachedTokens: number, costUsd?: number}} Usage */
/** @typedef {{objective: string, phase: 'active' | 'paused' | 'blocked' | 'complete', rounds: number, blockedReason?: string}} Goal */
/** @typedef {{active: boolean, pending: boolean}} Plan */
/** @typedef {{name: string, description: string, input?: {hint: string, images: boolean, files: boolean}}} Command */
/** @typedef {{name: string, images?: boolean, contextWindow?: number}} Model */
/** @typedef {{maxTextBytes: number, images?: {maxImages: number, maxImageBytes: number, maxMessageBytes: number}, files?: {maxFiles: number, maxFileBytes: number}}} Limits */
/** @typedef {{commands: Command[], models: Model[], agents: Agent[], defaultModel: string, limits: Limits}} Offer */
/** @typedef {{kind: string, message: string}} Failure */
/** @typedef {{error: Failure, nextAt: string}} RetryWait */
/** @typedef {'completed' | 'aborted' | 'error' | 'budget' | 'max-tokens' | 'max-steps'} Ending */
/** @typedef {{seq?: number, time: string, type: string, data: any}} LogEvent */
/** @typedef {{type: 'session/status' | 'session/deleted', data: Session}} Change */
/** @typedef {Usage & {user?: string, agent?: string, model?: string, day?: string}} UsageRow */
/** @typedef {{rows: UsageRow[], total: Usage, dailyUsd?: number, userDailyUsd?: number}} UsageReport */
/** @typedef {{timerId: string, nextAt: string, label: string, cron?: string, timezone?: string, fresh?: boolean, byModel?: boolean, lastSessionId?: string}} Timer */
/** @typedef {{name: string, version: number, title?: string, description?: string, system?: string, model?: string, configured?: boolean} & Record<string, unknown>} Agent */
/** @typedef {{run: number, earlier: boolean, later: boolean, start: string, end: string, reason?: Ending, usage: Usage, lanes: Lane[]}} Timeline */
/** @typedef {{sessionId: string, parentId?: string, title: string, agent?: string, reason?: Ending, deleted?: boolean, usage: Usage, spans: Span[], unlisted?: number}} Lane */

/**
 * @typedef {object} Span
 * @property {string} id
 * @property {'model' | 'tool' | 'compaction' | 'retry' | 'wait'} kind
 * @property {string} [name]
 * @property {string} start
 * @property {string} [end]
 * @property {'done' | 'failed' | 'stopped' | 'denied' | 'truncated' | 'discarded'} [outcome]
 * @property {Usage} [usage]
 * @property {string} [childId]
 * @property {number} [omissions]
 */

/**
 * @typedef {object} Block
 * @property {'text' | 'image' | 'file' | 'reasoning' | 'tool-call'} type
 * @property {string} [text]
 * @property {Ref} [attachment]
 * @property {string} [callId]
 * @property {string} [name]
 * @property {string} [arguments]
 */

/**
 * @typedef {object} InboxItem
 * @property {string} messageId
 * @property {string} [rpcId]
 * @property {Placement} placement
 * @property {Source} source
 * @property {string} [sender]
 * @property {Block[]} content
 */

/**
 * @typedef {object} Question
 * @property {string} questionId
 * @property {'approval' | 'plan-review' | 'input' | 'tool'} kind
 * @property {string} sessionId
 * @property {string} callId
 * @property {string} [name]
 * @property {string} [arguments]
 * @property {string} [question]
 * @property {string[]} [options]
 * @property {string} [plan]
 */

/**
 * @typedef {object} Session
 * @property {string} id
 * @property {string} [parentId]
 * @property {string} [rootId]
 * @property {string} title
 * @property {string} model
 * @property {{name: string, version: number}} [agent]
 * @property {string} [user]
 * @property {Timer[]} [timers]
 * @property {'idle' | 'running' | 'waiting'} status
 * @property {number} seq
 * @property {InboxItem[]} inbox
 * @property {number} inboxSize
 * @property {{reason: Ending}} [lastRun]
 * @property {RetryWait} [retry]
 * @property {Goal} [goal]
 * @property {Plan} plan
 * @property {Question[]} questions
 * @property {Usage} usage
 * @property {Usage} [treeUsage]
 * @property {number} children
 * @property {string} [error]
 * @property {string} createdAt
 * @property {string} updatedAt
 */

/**
 * An image or another file that has not been sent. The shelf has its bytes under its id.
 * @typedef {{id: string, name: string, type: string, size: number}} LocalImage
 */

/**
 * @typedef {object} Draft
 * @property {string} text
 * @property {LocalImage[]} images Its attachments, in order, other files included.
 * @property {string} [refusal] Why it was not sent.
 * @property {Submission} [unsure] What was taken back into it after an attempt that may have reached the host.
 */

/**
 * A draft on its way to the host.
 * @typedef {object} Submission
 * @property {string} rpcId
 * @property {string} sessionId
 * @property {Mode | 'command'} mode
 * @property {Placement} placement Where it shows until the host has placed it.
 * @property {string} text
 * @property {LocalImage[]} images
 * @property {string} [model] That of the session which it creates, if it does.
 * @property {string} [agent] Likewise.
 * @property {boolean} [founding] Its session was created for it.
 * @property {number} at
 */

/**
 * A message as it is shown, whether it is a submission, waits in the inbox or is in the log.
 * @typedef {object} Message
 * @property {'message'} kind
 * @property {string} key The same in all three states.
 * @property {Source} source
 * @property {string} text
 * @property {(Ref | LocalImage)[]} images
 * @property {string} [sender]
 * @property {string} [rpcId]
 * @property {string} [messageId] Absent until the host has it.
 * @property {string} [trouble] Why it has not reached the host yet.
 */

export {};
