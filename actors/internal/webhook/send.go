package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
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
	// An answer's body is read only to keep its connection, so for at most maxAnswerBytes and answerPatience.
	maxAnswerBytes = 64 << 10
	answerPatience = time.Second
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
	text  string
	cause error
	// unavailable says that the receiver would have taken no other event either. Only then may it ask for a pause.
	unavailable bool
	retryAfter  time.Duration
}

// unavailableStatuses speak of a receiver or its proxy. Any other may be about the one event.
var unavailableStatuses = []int{
	http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// newTransport bounds each stage itself, because a dial and its handshake outlive the request that began
// them, and an HTTP/2 connection that has gone silent would be used for every later request.
func newTransport() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: timeout}).DialContext, TLSHandshakeTimeout: timeout,
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: timeout},
		MaxIdleConnsPerHost: 2 * deliveriesAtOnce, IdleConnTimeout: time.Minute,
	}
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
		return &failure{text: fmt.Sprintf("the receiver did not answer within %v", timeout), unavailable: true}
	case err != nil:
		return &failure{text: "the connection to the receiver failed", cause: err, unavailable: true}
	}
	defer response.Body.Close()
	defer time.AfterFunc(answerPatience, cancel).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes)
	if response.StatusCode/100 == 2 {
		return nil
	}
	failed := &failure{text: fmt.Sprintf("the receiver answered with the status %d", response.StatusCode)}
	if slices.Contains(unavailableStatuses, response.StatusCode) {
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32)
		failed.unavailable, failed.retryAfter = true, time.Duration(seconds)*time.Second
	}
	return failed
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
