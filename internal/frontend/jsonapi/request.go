package jsonapi

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"time"

	"github.com/go-faster/jx"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/translate"
)

const maxTimeoutMs = 3_600_000

var (
	errUnknownField = errors.New("unknown field")
	errNotString    = errors.New("want a string")
	errNotFields    = errors.New("want an object whose values are strings or lists of strings: put a number in quotes")
	errNotPolicies  = errors.New("want a list of strings")
	errNotIP        = errors.New("want an IPv4 or IPv6 address, with or without a port")
	errNotGateway   = errors.New("want NAMESPACE/NAME, which /LISTENER or :PORT may follow")
	errNotCost      = errors.New("want a whole number of at most 64 bits")
	errNotBool      = errors.New("want true or false")
	errNotTimeout   = fmt.Errorf("want a whole number from 1 to %d", maxTimeoutMs)
)

// decode reads a check or an adjustment.
func decode(body []byte, r *enforcer.Request, timeout *time.Duration) error {
	return decodeObject(body, func(d *jx.Decoder, name []byte) error { return decodeField(d, name, r, timeout) })
}

// decodeObject reads a call strictly: a misspelt field would otherwise skip a limit in silence.
func decodeObject(body []byte, field func(d *jx.Decoder, name []byte) error) error {
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(body)

	var fieldErr error
	err := d.ObjBytes(func(d *jx.Decoder, name []byte) error {
		if err := field(d, name); err != nil {
			fieldErr = fmt.Errorf("%.64q: %w", name, err)
		}
		return fieldErr
	})
	switch {
	case err == nil && d.Skip() == io.EOF: //nolint:errorlint // A wrapped EOF is the end of a broken second value.
		return nil
	case fieldErr != nil && jx.Valid(body):
		return fieldErr
	case err == nil:
		return errors.New("the body has more after its JSON object")
	}
	d.ResetBytes(body)
	if err := d.Validate(); err != nil {
		return fmt.Errorf("the body is not valid JSON: %w", err)
	}
	return errors.New("the body must be a JSON object")
}

func decodeField(d *jx.Decoder, name []byte, r *enforcer.Request, timeout *time.Duration) error {
	switch string(name) {
	case "namespace":
		return decodeOr(errNotString, d, &r.Namespace, (*jx.Decoder).Str)
	case "gateway":
		return decodeOr(errNotGateway, d, &r.Gateway, readGateway)
	case "route":
		return decodeOr(errNotString, d, &r.Route, (*jx.Decoder).Str)
	case "method":
		return decodeOr(errNotString, d, &r.Method, (*jx.Decoder).Str)
	case "host":
		return decodeOr(errNotString, d, &r.Host, (*jx.Decoder).Str)
	case "path":
		return decodeOr(errNotString, d, &r.Path, (*jx.Decoder).Str)
	case "ip":
		return decodeOr(errNotIP, d, &r.IP, readIP)
	case "headers":
		return decodeOr(errNotFields, d, &r.Headers, func(d *jx.Decoder) ([]enforcer.Field, error) { return appendFields(d, r.Headers) })
	case "attributes":
		return decodeOr(errNotFields, d, &r.Attributes, func(d *jx.Decoder) ([]enforcer.Field, error) { return appendFields(d, r.Attributes) })
	case "bodyFields":
		return decodeOr(errNotFields, d, &r.BodyFields, func(d *jx.Decoder) ([]enforcer.Field, error) { return appendFields(d, r.BodyFields) })
	case "idempotencyKey":
		return decodeOr(errNotString, d, &r.IdempotencyKey, (*jx.Decoder).Str)
	case "cost":
		return decodeOr(errNotCost, d, &r.Cost, (*jx.Decoder).Int64)
	case "dryRun":
		return decodeOr(errNotBool, d, &r.DryRun, (*jx.Decoder).Bool)
	case "policies":
		return decodeOr(errNotPolicies, d, &r.Policies, readStrings)
	case "timeoutMs":
		return decodeOr(errNotTimeout, d, timeout, readTimeout)
	}
	return errUnknownField
}

// decodeOr reads a value into target, or returns complaint. Null leaves target alone.
func decodeOr[T any](complaint error, d *jx.Decoder, target *T, read func(*jx.Decoder) (T, error)) error {
	if d.Next() == jx.Null {
		return d.Null()
	}
	value, err := read(d)
	if err != nil {
		return complaint
	}
	*target = value
	return nil
}

func readIP(d *jx.Decoder) (netip.Addr, error) {
	text, err := d.Str()
	if err != nil || text == "" {
		return netip.Addr{}, err
	}
	addr := translate.Peer(text)
	if !addr.IsValid() {
		return addr, errNotIP
	}
	return addr, nil
}

func readGateway(d *jx.Decoder) (enforcer.GatewayRef, error) {
	text, err := d.Str()
	if err != nil {
		return enforcer.GatewayRef{}, err
	}
	return enforcer.ParseGateway(text)
}

func readTimeout(d *jx.Decoder) (time.Duration, error) {
	ms, err := readBetween(d, 1, maxTimeoutMs)
	return time.Duration(ms) * time.Millisecond, err
}

func readBetween(d *jx.Decoder, least, most int64) (int64, error) {
	n, err := d.Int64()
	if err == nil && (n < least || n > most) {
		return 0, strconv.ErrRange
	}
	return n, err
}

func readStrings(d *jx.Decoder) (list []string, err error) {
	err = d.Arr(func(d *jx.Decoder) error {
		value, err := d.Str()
		list = append(list, value)
		return err
	})
	return list, err
}

func appendFields(d *jx.Decoder, fields []enforcer.Field) ([]enforcer.Field, error) {
	err := d.Obj(func(d *jx.Decoder, name string) error {
		add := func(d *jx.Decoder) error {
			value, err := d.Str()
			fields = append(fields, enforcer.Field{Name: name, Value: value})
			return err
		}
		switch d.Next() {
		case jx.Null:
			return d.Null()
		case jx.Array:
			return d.Arr(add)
		default:
			return add(d)
		}
	})
	return fields, err
}
