package windlass

import "time"

// MemberState says whether a member can be read and written.
type MemberState string

// MemberConnecting lasts a moment after a start or a new credential, so change nothing because of
// it. MemberRefused needs a person to fix the member's kubeconfig, rights or kinds.
const (
	MemberReady       MemberState = "ready"
	MemberConnecting  MemberState = "connecting"
	MemberUnreachable MemberState = "unreachable"
	MemberRefused     MemberState = "refused"
)

// Member is another cluster. To read or write there, pass its name to [Context.Member].
type Member struct {
	Name string
	// Labels are those of its Secret.
	Labels map[string]string
	State  MemberState
	// Message says why it is not ready, and is empty if it is.
	Message string
	// Since is when it became ready, or ceased to be. It is never before this version started.
	Since time.Time
}

// MemberUnavailableError says that a member is not ready, or that there is none of that name.
type MemberUnavailableError struct {
	Member, Message string
}

func (e *MemberUnavailableError) Error() string { return e.Message }

// Members are the clusters that the grants give to a plugin with [Manifest.MemberUses], by name.
func (cx *Context) Members() []Member { return cx.host.members() }

// Member returns a context whose reads and object steps go to that member, or else a
// [*MemberUnavailableError]. Its status, finalizer, events, gauges and timer are still the primary's,
// and [Context.Prune] on any context covers the hub and every ready member.
func (cx *Context) Member(name string) (*Context, error) {
	there, err := cx.host.inMember(name)
	if err != nil {
		return nil, err
	}
	return &Context{host: there, primary: cx.primary}, nil
}
