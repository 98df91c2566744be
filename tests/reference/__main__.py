from tests.reference import voters

print(voters().to_csv(index=False), end="")
