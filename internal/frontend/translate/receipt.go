package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir-dev/weir/enforcer"
)

var dashes = strings.NewReplacer("_", "-", ".", "-")

// HasReceipt reports whether the client sent a receipt of its own. It relies on Envoy, which sends names in lower case.
func HasReceipt(headers []enforcer.Field) bool {
	return slices.ContainsFunc(headers, func(header enforcer.Field) bool { return header.Name == "x-weir-receipt" })
}

// CheckReceiptSpelling refuses a header such as X_Weir_Receipt. A gateway would pass it on, and PHP, Rack
// and WSGI would take it for the receipt, so a client could keep its true cost from being settled.
func CheckReceiptSpelling(headers []enforcer.Field) error {
	for i := range headers {
		name := headers[i].Name
		if len(name) == len(enforcer.HeaderReceipt) && strings.ContainsAny(name, "_.") && strings.EqualFold(dashes.Replace(name), enforcer.HeaderReceipt) {
			return fmt.Errorf("the header %s could be taken for %s, which only the gateway may set", name, enforcer.HeaderReceipt)
		}
	}
	return nil
}
