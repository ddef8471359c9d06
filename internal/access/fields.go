package access

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"troupe/messages"
)

// row names some fields of a struct, by their indexes.
type row struct {
	of      reflect.Type
	indexes []int
}

// fields panics on a name that T lacks, so that the table can't fall behind a rename.
func fields[T any](names ...string) row {
	r := row{of: reflect.TypeFor[T]()}
	for _, name := range names {
		field, found := r.of.FieldByName(name)
		if !found || len(field.Index) > 1 {
			panic(fmt.Sprintf("access: %v has no field %s of its own", r.of, name))
		}
		r.indexes = append(r.indexes, field.Index[0])
	}
	return r
}

func table(rows ...row) map[reflect.Type][]int {
	byType := map[reflect.Type][]int{}
	for _, r := range rows {
		byType[r.of] = r.indexes
	}
	return byType
}

// Check refuses a request, which is a struct, if it sets a field that a user may not.
func Check(request any) error {
	value := reflect.ValueOf(request)
	for field, set := range value.Fields() {
		if !set.IsZero() && !slices.Contains(sent[value.Type()], field.Index[0]) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			return messages.Errorf(messages.RequestForbidden, "a user can't set %s; leave it out", cmp.Or(name, field.Name))
		}
	}
	return nil
}

// Show returns a copy of a value with only the fields that a user sees, at any depth.
func Show[T any](value T) T {
	var copied T
	copyShown(reflect.ValueOf(&copied).Elem(), reflect.ValueOf(&value).Elem())
	return copied
}

func copyShown(to, from reflect.Value) {
	switch kind := from.Kind(); {
	case from.IsZero(), kind == reflect.Map, kind == reflect.Interface:
		// The table can't say what is in a map or an interface.
	case kind == reflect.Pointer:
		to.Set(reflect.New(from.Type().Elem()))
		copyShown(to.Elem(), from.Elem())
	case kind == reflect.Slice && from.Type().Elem().Kind() != reflect.Uint8:
		to.Set(reflect.MakeSlice(from.Type(), from.Len(), from.Len()))
		for i := range from.Len() {
			copyShown(to.Index(i), from.Index(i))
		}
	case kind == reflect.Struct && from.Type() != reflect.TypeFor[time.Time]():
		for _, i := range shown[from.Type()] {
			copyShown(to.Field(i), from.Field(i))
		}
		fillRequired(to.Addr().Interface())
	default:
		to.Set(from)
	}
}

// fillRequired gives a value to the hidden fields that callers expect to have one.
func fillRequired(value any) {
	switch value := value.(type) {
	case *messages.Session:
		value.Metadata = []byte("{}")
	case *messages.Failure:
		value.Message = "the assistant could not answer"
	}
}

// Refusal returns an error as a user gets it. A refusal keeps its code.
func Refusal(err error) error {
	refused, isRefusal := errors.AsType[*messages.Error](err)
	if !isRefusal || slices.Contains(worded, refused.Code) || refused.Reason == messages.UserStorageFull {
		return err
	}
	return messages.Errorf(refused.Code, "the service can't take this now; try again later, with the same rpcId").Because(refused.Reason)
}
