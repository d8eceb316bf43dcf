# What gokraft dev must not let pass.

mutant dev-forgets-a-breach
edit cmd/gokraft/internal/dev/operator.go 'controllertest.ErrBroken) && o.broken == nil {' 'controllertest.ErrBroken) && false {'
fails ./cmd/gokraft TestDevFailsIfTheClusterBreaksThoughTheCommandSucceeds

mutant dev-hides-the-commands-status
edit cmd/gokraft/dev_exec.go 'return f.ExitCode()' 'return exitOK'
fails ./cmd/gokraft TestDevRunsACommandAndEndsAsItDoes

mutant dev-trusts-a-shared-directory
edit cmd/gokraft/internal/dev/socket.go '(!info.IsDir() || !isPrivate(info))' '!info.IsDir()'
saying 'status 0, want 1'
fails ./cmd/gokraft TestDevRefusesAPlaceForItsSocketThatOthersCanUse

mutant dev-ignores-a-setting
edit controller/controllertest/configs.go 'return fmt.Errorf("%s would have no effect on this cluster: leave it out", name)' 'return nil'
saying 'was accepted'
fails ./controller/controllertest TestConfigsThatWouldNotCountAreRefused
