package apply

import (
	"crypto/rand"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
)

// putUsers leaves an existing user's password alone unless a Secret gives one.
func (a *applier) putUsers(users []desired.Declared[desired.User], passwords []*string) {
	exists := map[string]bool{}
	for _, user := range a.existing(control.KindUser) {
		exists[user.Name] = true
	}
	for index, user := range users {
		step(a, user, func(user desired.Declared[desired.User], outcome *Outcome) error {
			request := user.Spec.User
			request.Password, request.ManagedBy = passwords[index], desired.Owner(user.Source)
			// One call sets it all, so that a failure cannot leave a user whose password nobody has seen.
			if request.Password == nil && !exists[request.Name] {
				outcome.Password = rand.Text()
				request.Password = &outcome.Password
			}
			_, err := client.Do(a.ctx, a.session.Client, control.PutUser, request)
			return err
		})
	}
}

// passwordsOf returns each user's password, or nil where it is to be generated.
func passwordsOf(users []desired.Declared[desired.User], documents []*manifest.Document) ([]*string, error) {
	secrets := manifest.IndexSecrets(documents)
	passwords := make([]*string, len(users))
	for index, user := range users {
		if ref := user.Spec.Secret; ref != nil {
			password, err := secrets.Value(user.Source.GetNamespace(), ref.Name, ref.Key)
			if err != nil {
				return nil, user.Source.Problem(manifest.Invalid, "spec.passwordSecretRef", "%v", err)
			}
			passwords[index] = &password
		}
	}
	return passwords, nil
}
