package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"troupe/internal/tracecontext"
	"troupe/messages"
	"troupe/registry"
)

const (
	timeout = 15 * time.Second
	// maxAnswerBytes is how much of an answer is read, to keep its connection.
	maxAnswerBytes = 64 << 10
)

// message is the same in every attempt.
type message struct {
	id    string
	body  []byte
	trace messages.TraceContext
}

// newMessage adds the fields of a delivery to the data of its event.
func newMessage(delivery messages.Delivery, record messages.Record) (message, error) {
	var event struct {
		Time time.Time                 `json:"time"`
		Data map[string]jsontext.Value `json:"data"`
	}
	trace := delivery.Trace
	delivery.Trace = messages.TraceContext{}
	fields, err := messages.Marshal(delivery)
	if err = errors.Join(err, messages.Unmarshal(record.JSON, &event), messages.Unmarshal(fields, &event.Data)); err != nil {
		return message{}, err
	}
	body, err := messages.Marshal(struct {
		Type      string                    `json:"type"`
		Timestamp time.Time                 `json:"timestamp"`
		Data      map[string]jsontext.Value `json:"data"`
	}{record.Type, event.Time, event.Data})
	// A seq alone would come again after a restore from a backup, for another event.
	return message{fmt.Sprintf("msg_%s_%d_%x", delivery.SessionID, delivery.Seq, event.Time.UnixMicro()), body, trace}, err
}

// failure is an attempt that a receiver did not take.
type failure struct {
	// text goes into the session's log, so it says nothing of the receiver's address. cause is for the operator.
	text       string
	cause      error
	retryAfter time.Duration
}

func newTransport() *http.Transport {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: deliveriesAtOnce, IdleConnTimeout: time.Minute}
}

// send makes one attempt. A transport, unlike a client, follows no redirect.
func send(ctx context.Context, transport http.RoundTripper, to registry.Webhook, m message) *failure {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := newRequest(ctx, to, m)
	if err != nil {
		return &failure{text: "the request could not be made", cause: err}
	}
	response, err := transport.RoundTrip(request)
	switch {
	case err != nil && ctx.Err() != nil:
		return &failure{text: fmt.Sprintf("the receiver did not answer within %v", timeout)}
	case err != nil:
		return &failure{text: "the connection to the receiver failed", cause: err}
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes)
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32)
	return &failure{text: fmt.Sprintf("the receiver answered with the status %d", response.StatusCode), retryAfter: time.Duration(seconds) * time.Second}
}

func newRequest(ctx context.Context, to registry.Webhook, m message) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(m.body))
	if err != nil {
		return nil, err
	}
	now := time.Now()
	var signatures []string
	for secret := range strings.FieldsSeq(to.Secret) {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, err
		}
		signature, err := signer.Sign(m.id, now, m.body)
		if err != nil {
			return nil, err
		}
		signatures = append(signatures, signature)
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "troupe")
	tracecontext.SetHeader(request.Header, m.trace)
	request.Header.Set(standardwebhooks.HeaderWebhookID, m.id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return request, nil
}
