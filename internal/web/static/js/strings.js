/** Every word of the page: English, then Chinese. The host's own words follow a summary in the user's language. */
export const STRINGS = {
  // Signing in
  signIn: ['Sign in', '登录'],
  'signIn.title': ['Sign in to Troupe', '登录 Troupe'],
  'signIn.hint': ['Open the link that “troupe serve” printed, or paste your token.', '请打开“troupe serve”输出的链接，或粘贴你的令牌。'],
  'signIn.badToken': ['The host does not know this token.', '主机无法识别此令牌。'],
  'signIn.badLink': ['This link has been used or has expired. Paste your token instead.', '此链接已被使用或已过期，请改为粘贴令牌。'],
  token: ['Token', '令牌'],
  account: ['The account that this tab acts for', '此标签页所用的账户'],
  signOut: ['Sign out', '退出登录'],
  'signOut.warning': ['Drafts and unsent messages will be removed from this browser.', '此浏览器中的草稿和未发送的消息将被清除。'],

  // Sessions
  sessions: ['Sessions', '会话'],
  newSession: ['New session', '新建会话'],
  noSessions: ['Your sessions will appear here.', '你的会话将显示在这里。'],
  search: ['Search titles', '搜索标题'],
  noMatches: ['No title has this.', '没有匹配的标题。'],
  open: ['Open', '打开'],
  moreSessions: ['Show more', '显示更多'],
  untitled: ['Untitled', '未命名'],
  children: ['Subagents', '子智能体'],
  'status.idle': ['Idle', '空闲'],
  'status.running': ['Working…', '处理中…'],
  'status.waiting': ['Waiting for your answer', '等待你的回答'],
  'status.error': ['Set aside', '已搁置'],
  title: ['Title', '标题'],
  'title.blank': ['A title can’t be blank', '标题不能为空'],
  rename: ['Rename', '重命名'],
  fork: ['Fork this session', '分叉此会话'],
  forkOf: ['Fork of {title}', '{title} 的分叉'],
  forkHere: ['Fork from here', '从这里分叉'],
  delete: ['Delete this session', '删除此会话'],
  'delete.warning': ['“{title}” and its subagents will be deleted for good.', '“{title}”及其子智能体将被永久删除。'],
  'delete.confirm': ['Delete', '删除'],
  sessionGone: ['That session no longer exists.', '该会话已不存在。'],
  setAside: ['This session can’t go on: {why}', '此会话无法继续：{why}'],
  tokens: ['{count} tokens', '{count} 词元'],
  'tokens.detail': ['{input} in ({cached} cached), {output} out, subagents included', '输入 {input}（缓存 {cached}），输出 {output}，含子智能体'],
  theme: ['Switch between light and dark', '切换浅色与深色'],
  skip: ['Skip to the composer', '跳到输入框'],
  skipToHeader: ['Skip to the session’s actions', '跳到会话操作'],

  // The transcript
  transcript: ['Transcript', '对话记录'],
  welcome: ['What shall we work on?', '今天想做点什么？'],
  welcomeHint: ['Write a message, drop in images or files, or type / for commands.', '写下消息、拖入图片或文件，或输入 / 查看命令。'],
  loading: ['Loading…', '加载中…'],
  earlier: ['Show earlier messages', '显示更早的消息'],
  latest: ['Jump to the latest', '跳到最新'],
  you: ['You', '你'],
  reply: ['Reply', '回复'],
  thinking: ['Thinking…', '思考中…'],
  reasoning: ['Reasoning', '思考过程'],
  arguments: ['Arguments', '参数'],
  result: ['Result', '结果'],
  'call.running': ['Running…', '运行中…'],
  'call.queued': ['Not started', '尚未开始'],
  'call.waiting': ['Waits for you', '等待你处理'],
  'call.denied': ['Denied', '已拒绝'],
  'call.stopped': ['Stopped', '已停止'],
  'call.unknown': ['Outcome unknown', '结果未知'],
  'call.approved': ['Approved', '已批准'],
  'call.rejected': ['Changes requested', '已要求修改'],
  'call.sent': ['Sent', '已发出'],
  'call.done': ['Done', '已完成'],
  'call.failed': ['Failed', '失败'],
  'source.user': ['You', '你'],
  'source.command': ['Sent by /{name}', '由 /{name} 发送'],
  'source.goal': ['Goal round', '目标轮次'],
  'source.timer': ['Sent by a timer', '由定时器发送'],
  'source.parent': ['From the parent agent', '来自上级智能体'],
  'source.report': ['Subagent report', '子智能体报告'],
  'source.notice': ['Subagent notice', '子智能体通知'],
  note: ['Note from the host', '来自主机的提示'],
  'ending.completed': ['finished', '已完成'],
  'ending.aborted': ['stopped', '已停止'],
  'ending.error': ['failed', '失败'],
  'ending.budget': ['out of budget', '预算已用完'],
  'ending.max-tokens': ['cut off', '已截断'],
  'ending.max-steps': ['out of steps', '步数已用完'],
  openChild: ['Open the subagent', '打开子智能体'],
  openParent: ['Open the parent', '打开上级会话'],
  childrenWork: ['Subagents are working…', '子智能体处理中…'],
  forked: ['This fork begins here.', '分叉从这里开始。'],
  openOriginal: ['Open the original', '打开原会话'],
  retried: ['Attempt {attempt} failed. {why}.', '第 {attempt} 次尝试失败：{why}。'],
  'wait.until': ['{why}. The next attempt is at {time}.', '{why}，将在 {time} 再次尝试。'],
  'wait.forModel': ['{why}. Waiting for the model to be back, until {time} at the latest.', '{why}。正在等待模型恢复，最晚等到 {time}。'],
  'wait.silent': ['Waiting for {model}, which has sent nothing since {time}.', '正在等待 {model}，它自 {time} 起没有任何输出。'],
  retry: ['Retry', '重试'],
  retryNow: ['Try now', '立即重试'],
  toolOmitted: ['The model does without the tool {name}', '模型无法使用工具 {name}'],
  imagesOmitted: ['The model did not get some images', '部分图片未发送给模型'],
  messageOmitted: ['The model did not get a message', '有一条消息未发送给模型'],
  compacting: ['Summarising the earlier history…', '正在总结较早的历史…'],
  compacted: ['Earlier history was summarised for the model', '已为模型总结较早的历史'],
  compactionFailed: ['The history could not be summarised', '无法总结历史'],
  'end.aborted': ['Stopped', '已停止'],
  'end.error': ['The turn failed. {why}.', '本轮失败：{why}。'],
  'end.budget': ['The token budget is spent. Send a message to go on.', '词元预算已用完，发送消息即可继续。'],
  'end.max-tokens': ['The reply was cut off at the model’s output limit', '回复达到模型的输出上限，已被截断'],
  'end.max-steps': ['The turn reached its limit of steps', '本轮已达到步数上限'],
  showAll: ['Show all', '显示全部'],
  copy: ['Copy', '复制'],
  file: ['File', '文件'],
  image: ['Image', '图片'],
  imageFailed: ['{name} can’t be shown. Click to try again.', '无法显示 {name}，点击重试。'],
  previous: ['Previous', '上一张'],
  next: ['Next', '下一张'],

  // The composer
  message: ['Message', '消息'],
  placeholder: ['Send a message', '发送消息'],
  'placeholder.busy': ['Queue a follow-up, or steer this turn', '排队追问，或引导本轮'],
  'placeholder.review': ['Say what should change in the plan', '说明计划需要如何修改'],
  hint: ['Enter to send · Shift+Enter for a new line · / for commands', 'Enter 发送 · Shift+Enter 换行 · / 命令'],
  'hint.busy': ['Enter to queue · {keys} to steer · Shift+Enter for a new line', 'Enter 排队 · {keys} 引导 · Shift+Enter 换行'],
  send: ['Send', '发送'],
  queue: ['Queue for the next turn', '排入下一轮'],
  steerNow: ['Steer this turn', '引导本轮'],
  stop: ['Stop', '停止'],
  'stop.waiting': ['Messages were waiting in “{title}”. Any that a person sent will start it again.', '“{title}”中有消息在等待，其中由人发送的消息会让它重新开始。'],
  attach: ['Attach images or files', '添加图片或文件'],
  attached: ['Attachments', '附件'],
  detach: ['Remove {name}', '移除 {name}'],
  dropHere: ['Drop files to attach them', '松开即可添加文件'],
  commands: ['Commands', '命令'],
  'command.goal': ['Set an objective to work on until it is done', '设定目标并持续推进，直到完成'],
  'command.plan': ['Have the model plan before it acts', '让模型先规划再行动'],
  'command.model': ['Switch the model', '切换模型'],
  'command.compact': ['Summarise the older history for the model', '为模型总结较早的历史'],
  chooseModel: ['Choose a model', '选择模型'],
  textOnly: ['Text only', '仅文本'],
  takesImages: ['Takes images', '支持图片'],
  context: ['{count} context', '{count} 上下文'],
  queued: ['Queued', '排队中'],
  'queued.hint': ['for the next turn', '等待下一轮'],
  steering: ['Steering', '引导中'],
  'steering.hint': ['for the next step', '等待下一步'],
  sending: ['Sending…', '发送中…'],
  edit: ['Edit', '编辑'],
  remove: ['Remove', '移除'],
  save: ['Save', '保存'],
  cancel: ['Cancel', '取消'],
  close: ['Close', '关闭'],

  // Goals, plans and questions
  goal: ['Goal', '目标'],
  'goal.round': ['Round {count}', '第 {count} 轮'],
  'goal.pause': ['Pause the goal', '暂停目标'],
  'goal.finishing': ['The round that is under way will finish.', '正在进行的这一轮仍会执行完毕。'],
  'goal.resume': ['Resume the goal', '继续目标'],
  'goal.clear': ['Clear the goal', '清除目标'],
  'phase.active': ['Active', '进行中'],
  'phase.paused': ['Paused', '已暂停'],
  'phase.blocked': ['Blocked', '受阻'],
  'phase.complete': ['Complete', '已完成'],
  plan: ['Plan mode', '规划模式'],
  'plan.starting': ['Plan mode next', '即将规划'],
  'plan.ending': ['Plan mode ending', '即将退出规划'],
  'plan.leave': ['Leave plan mode', '退出规划模式'],
  'question.approval': ['Allow {name} to run?', '允许运行 {name} 吗？'],
  'question.plan-review': ['Review the plan', '审阅计划'],
  'question.input': ['The model has a question', '模型有一个问题'],
  'question.tool': ['{name} waits for its result', '{name} 正在等待结果'],
  approve: ['Approve', '批准'],
  deny: ['Deny', '拒绝'],
  approvalNote: ['A note for the model (Enter denies)', '给模型的备注（按 Enter 即拒绝）'],
  feedbackGiven: ['Your feedback: {text}', '你的意见：{text}'],
  feedbackTakesNoImages: ['Feedback on a plan takes no attachments. Remove them, or answer the plan first.', '对计划的意见不能带附件。请移除附件，或先答复计划。'],
  feedback: ['What should change?', '需要修改什么？'],
  requestChanges: ['Request changes', '要求修改'],
  yourAnswer: ['Your answer', '你的回答'],
  answer: ['Answer', '回答'],
  toolResult: ['The tool’s result', '工具的结果'],
  sendResult: ['Send result', '发送结果'],
  sendFailure: ['Send as failure', '作为失败发送'],

  // Trouble
  reconnecting: ['Reconnecting… What you send meanwhile is kept, and goes out in order.', '正在重新连接…期间发送的内容会被保留，并按顺序发出。'],
  unreachable: ['The host can’t be reached', '无法连接到主机'],
  noAnswer: ['The host has not answered', '主机没有响应'],
  refusedIn: ['A message to “{title}” was not sent, and is back in its draft: {why}', '发往“{title}”的消息未能发送，已放回其草稿：{why}'],
  arrivedAfterAll: ['The message that you took back had already reached the host.', '你撤回的消息其实已经送达主机。'],
  hostStatus: ['The host answered with status {status}', '主机返回了状态码 {status}'],
  willRetry: ['{why}. Trying again…', '{why}。正在重试…'],
  takeBack: ['Take back', '撤回'],
  tooOld: ['This is from days ago, and may or may not have been sent.', '这是几天前的消息，无法确定是否已发出。'],
  typedTooLate: ['What you typed was not saved or sent, so it is in the draft.', '你输入的内容未保存或发送，已放入草稿。'],
  notSaved: ['This browser could not save the draft, so a reload would lose it.', '浏览器无法保存草稿，刷新页面将会丢失。'],
  unknownCommand: ['There is no command /{name}. To send this as a message, start it with a space.', '没有 /{name} 命令。如需作为消息发送，请在开头加一个空格。'],
  commandTakesNoImages: ['/{name} takes no images. Remove them, or send them in a message.', '/{name} 不接受图片。请移除图片，或在消息中发送。'],
  commandTakesNoFiles: ['/{name} takes no files. Remove them, or send them in a message.', '/{name} 不接受文件。请移除文件，或在消息中发送。'],
  commandRunning: ['The command is still running.', '命令仍在运行。'],
  modelIsTextOnly: ['{name} takes no images.', '{name} 不支持图片。'],
  emptyFile: ['{name} is empty.', '{name} 是空文件。'],
  isFolder: ['{name} is a folder. Attach the files in it.', '{name} 是文件夹，请添加其中的文件。'],
  attachmentsDisabled: ['This host takes no attachments.', '此主机不接受附件。'],
  imageTooLarge: ['{name} is over the limit of {limit}.', '{name} 超过了 {limit} 的上限。'],
  imagesTooLarge: ['The attachments add up to over {limit}. Send some in another message.', '附件总大小超过 {limit}，请分多条消息发送。'],
  tooManyImages: ['{name} was left out: a message takes at most {limit} images.', '未添加 {name}：每条消息最多 {limit} 张图片。'],
  tooManyFiles: ['{name} was left out: a message takes at most {limit} files.', '未添加 {name}：每条消息最多 {limit} 个文件。'],
  textTooLong: ['The text is over the limit of {limit}.', '文字超过了 {limit} 的上限。'],
  imageLost: ['This browser no longer has {name}. Remove it and attach it again.', '浏览器中已找不到 {name}，请移除后重新添加。'],

  // Why a model call failed, by the failure's kind
  'failure.other': ['The model gave no answer', '模型未能回答'],
  'failure.rate-limit': ['The provider is limiting requests', '服务商正在限流'],
  'failure.overloaded': ['The provider is overloaded', '服务商负载过高'],
  'failure.server': ['The provider had an error', '服务商出错'],
  'failure.stream': ['The connection to the provider failed', '与服务商的连接失败'],
  'failure.empty': ['The reply was empty', '回复为空'],
  'failure.restart': ['The host was interrupted', '主机曾中断'],
  'failure.context-overflow': ['The conversation is too long for the model', '对话超出了模型的上下文长度'],
  'failure.auth': ['The provider refused the key', '服务商拒绝了密钥'],
  'failure.quota': ['The provider’s quota is spent', '服务商的额度已用完'],
  'failure.refused': ['The provider declined to answer', '服务商拒绝回答'],
  'failure.invalid-request': ['The provider refused the request', '服务商拒绝了请求'],
  'failure.invalid-output': ['The answer did not fit the output schema', '回答不符合输出模式'],
  'failure.repetition': ['The model kept repeating one call', '模型不断重复同一调用'],
};

/** The host's refusals in Chinese, by reason or code. It words them in English itself. */
export const REFUSALS = {
  'session/attachment-invalid': '附件无法使用',
  'subagent/attachment-invalid': '子智能体无法使用此附件',
  'session/not-found': '会话不存在',
  'subagent/not-found': '子智能体不存在',
  'agent/not-found': '智能体不存在',
  'message/not-found': '消息不存在',
  'question/not-found': '问题不存在',
  'attachment/not-found': '附件不存在',
  'command/unknown': '没有这个命令',
  'request/invalid': '请求有误',
  'request/too-large': '内容过大',
  'request/conflict': '状态已经改变，无法执行此操作',
  'request/unauthorized': '需要重新登录',
  'request/forbidden': '没有权限',
  'session/inbox-full': '排队的消息已满',
  'subagent/limit': '子智能体数量已达上限',
  'tenant/limit': '已达到账户的限额',
  'host/unavailable': '主机暂时不可用',
  'host/storage-full': '主机的存储空间已满',
  'host/damaged': '主机存储的数据已损坏',
  'host/internal': '主机内部出错',
  TOO_MANY_IMAGES: '图片过多',
  IMAGES_TOO_LARGE: '图片总大小过大',
  UNSUPPORTED_IMAGE_TYPE: '不支持此图片格式',
  IMAGE_TOO_LARGE: '图片过大',
  IMAGE_TOO_MANY_PIXELS: '图片像素过多',
  IMAGE_DIMENSION_TOO_LARGE: '图片尺寸过大',
  INVALID_IMAGE: '图片已损坏',
  MODEL_DOES_NOT_SUPPORT_IMAGES: '此模型不支持图片',
  COMMAND_DOES_NOT_ACCEPT_IMAGES: '此命令不接受图片',
  COMMAND_DOES_NOT_ACCEPT_FILES: '此命令不接受文件',
  TOO_MANY_FILES: '文件过多',
  UNSUPPORTED_FILE_TYPE: '不支持此文件格式',
  INVALID_FILE: '文件已损坏',
  FILE_TOO_LARGE: '文件过大',
  FILE_ENCRYPTED: '文件已加密',
  UNKNOWN_TEXT_ENCODING: '无法识别文本的编码',
  ATTACHMENTS_DISABLED: '此主机不接受附件',
};

/** @typedef {keyof typeof STRINGS} Key */

const preferred = globalThis.navigator?.languages?.find((tag) => /^(en|zh)\b/i.test(tag)) ?? 'en';
const chinese = /^zh/i.test(preferred);
export const language = chinese ? 'zh-Hans' : preferred;

/**
 * @param {Key} key
 * @param {Record<string, string | number>} [values]
 */
export function t(key, values = {}) {
  return STRINGS[key][chinese ? 1 : 0].replace(/\{(\w+)\}/g, (_, name) => values[name]?.toLocaleString(language) ?? '');
}

/**
 * Returns the text for a key that is made from the host's data, if the page has one.
 * @param {string} key
 */
export function known(key) {
  return key in STRINGS ? t(/** @type {Key} */ (key)) : undefined;
}

/**
 * Describes a built-in command in the user's language, and any other in its own words.
 * @param {import('./types.js').Command} command
 */
export function describe({ name, description }) {
  return known(`command.${name}`) ?? description;
}

/** @param {import('./types.js').Failure} [failure] */
export function describeFailure(failure) {
  return known(`failure.${failure?.kind}`) ?? t('failure.other');
}

/**
 * Words one of the host's refusals. Its detail stays, since that names the file or the limit.
 * @param {string | undefined} code
 * @param {string} detail
 */
export function explainCode(code, detail) {
  const summary = /** @type {Record<string, string>} */ (REFUSALS)[code ?? ''] ?? '主机未执行此操作';
  return chinese ? `${summary}（${detail}）` : detail;
}

export const formatCount = new Intl.NumberFormat(language, { notation: 'compact' }).format;

/** @param {number} bytes */
export const formatBytes = (bytes) => `${(bytes / 2 ** 20).toLocaleString(language)} MiB`;

const [time, day] = [new Intl.DateTimeFormat(language, { timeStyle: 'short' }), new Intl.DateTimeFormat(language, { month: 'short', day: 'numeric' })];

/** @param {string} instant */
export function formatDate(instant) {
  const date = new Date(instant);
  return (date.toDateString() === new Date().toDateString() ? time : day).format(date);
}

/**
 * Writes a time to the second, with its day unless that is today.
 * @param {string | number} instant
 */
export function formatTime(instant) {
  const date = new Date(instant);
  const clock = date.toLocaleTimeString(language);
  return date.toDateString() === new Date().toDateString() ? clock : `${day.format(date)} ${clock}`;
}
