package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/admin"
)

// banLookupTimeout keeps an enforcer that is out of reach from holding up an explanation, which is of use without it.
const banLookupTimeout = 10 * time.Second

// addBans asks an enforcer which bans the request meets, since only an enforcer has them.
func (x *explainer) addBans(ctx context.Context, request *enforcer.Request, report *explanationReport) {
	if len(x.policies) > 0 && x.addr == "" {
		return
	}
	probe := admin.Probe{Request: *request, ContentTypes: headerValues(request.Headers, "Content-Type")}
	probe.Request.Namespace = report.Namespace
	if b := request.Body; b != nil && b.Err() == nil && len(b.Bytes()) <= admin.MaxProbeBody {
		probe.Body = b.Bytes()
	} else if b != nil {
		report.Notes = append(report.Notes, "The body is unreadable or too long to send to an enforcer, so bans of its fields were not looked up.")
	}

	ctx, cancel := context.WithTimeout(ctx, banLookupTimeout)
	defer cancel()
	var list *enforcer.BanList
	client, _, err := x.clientFor(report.Namespace)
	if err == nil {
		list, err = client.BansOn(ctx, probe)
	}
	if err != nil {
		report.Notes = append(report.Notes, "Bans were not looked up: "+err.Error())
		return
	}
	report.Bans = list.Bans
}

func (r *explanationReport) writeBans(w io.Writer) {
	if len(r.Bans) > 0 {
		fmt.Fprint(w, "\nThe request is banned:\n")
		writeBans(w, r.Bans)
	}
}
