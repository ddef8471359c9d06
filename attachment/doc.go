// Package attachment is the one way in and out for images and files. It admits what
// callers send, stores it, and hands back references, which are what a log holds.
//
// A file is stored as it came, with its text and the pictures of its pages. The packages
// pdf, office, heic and avif add formats to a program that imports them.
//
// Admission is all or nothing. Every attachment of a message is checked by its
// header, then fully decoded and normalised, before the first is written.
// Objects are then committed in order, and references are returned only once
// the last is synced. A page capture yields one reference for each slice.
//
// Pixels are worked on in a pool that is bounded by memory and by count, and
// that leaves half of the CPUs to the rest of the host. Work stops when its
// caller's context ends.
//
// What a call has saved is safe from collection until that call's context ends,
// so keep the context alive until the event that cites it is committed, and end
// it then. An object that nothing cites goes between one and two
// [Config.CollectAfter] later, or sooner if room is short.
//
// An error is the context's own, or a [*messages.Error] with a reason.
package attachment
