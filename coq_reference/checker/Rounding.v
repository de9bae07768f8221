(** * Whether a double is a distance rounded up

    In units of 2^-1074 every double is a whole number [n]. The double before it is [n] less a
    power of two that the length of [n] gives, so two comparisons settle the matter. *)

From KNN Require Export Measure.
Local Open Scope Z_scope.

Definition step_below (n : Z) : Z := 2 ^ Z.max 0 (Z.log2 (n - 1) - 52).

(** Below 0 the double before is the next one in size. *)
Definition gap_below (n : Z) : Z := step_below (Z.max n (1 - n)).

Definition is_rounded_up (m : metric) (s d : Q) : bool :=
  let one := Z.to_pos (2 ^ 1074) in
  let n := Qnum d * Zpos one / Zpos (Qden d) in
  Qeq_bool d (n # one) && Qle_bool s (as_score m d) && (n mod gap_below n =? 0) &&
  negb (Qle_bool s (as_score m (n - gap_below n # one))).

Definition Units (n : Z) : Prop := exists m e, (0 <= m < 2 ^ 53 /\ 0 <= e) /\ n = m * 2 ^ e.

(** [n] lies above 2^52 steps, unless a step is one unit, and within 2^53 steps. *)
Lemma step_below_spec n : 0 < n -> exists e, 0 <= e /\ step_below n = 2 ^ e /\
  (e = 0 \/ 2 ^ 52 * 2 ^ e < n) /\ n <= 2 ^ 53 * 2 ^ e.
Proof.
  intros Hn. exists (Z.max 0 (Z.log2 (n - 1) - 52)). split; [lia |]. split; [easy |].
  destruct (Z.eq_dec n 1) as [-> |]; [split; [now left | easy] |].
  destruct (Z.log2_spec (n - 1)) as [Hlow Hhigh]; [lia |]. rewrite <- !Z.pow_add_r by lia.
  destruct (Z.max_spec 0 (Z.log2 (n - 1) - 52)) as [[? ->] | [? ->]].
  - replace (52 + _) with (Z.log2 (n - 1)) by lia.
    replace (53 + _) with (Z.succ (Z.log2 (n - 1))) by lia. lia.
  - pose proof (Z.pow_le_mono_r 2 (Z.succ (Z.log2 (n - 1))) (53 + 0)). lia.
Qed.

Lemma units_of_steps k e : 0 <= e -> 0 <= k <= 2 ^ 53 -> Units (k * 2 ^ e).
Proof.
  intros He Hk. destruct (Z.eq_dec k (2 ^ 53)) as [-> |]; [exists (2 ^ 52), (e + 1) | exists k, e];
    rewrite ?Z.pow_add_r; lia.
Qed.

(** A double is a whole number of steps, or lies below 2^52 of them. *)
Lemma units_by_steps n e : 0 <= e -> Units n ->
  (exists k, n = k * 2 ^ e) \/ 0 < e /\ n < 2 ^ 52 * 2 ^ e.
Proof.
  intros He (m & f & [Hm Hf] & ->). destruct (Z_le_gt_dec e f); [left | right].
  - exists (m * 2 ^ (f - e)). rewrite <- Z.mul_assoc, <- Z.pow_add_r by lia. do 2 f_equal. lia.
  - pose proof (Z.pow_le_mono_r 2 (f + 1) e) as H. rewrite Z.pow_add_r in H by lia.
    pose proof (Z.pow_pos_nonneg 2 f). nia.
Qed.

Lemma units_test n : 0 < n -> Units n <-> n mod step_below n = 0.
Proof.
  intros Hn. destruct (step_below_spec n Hn) as (e & He & -> & Hlow & Hhigh).
  assert (0 < 2 ^ e) by now apply Z.pow_pos_nonneg. rewrite Z.mod_divide by lia. split.
  - intros [| ]%(units_by_steps _ e He); [easy | lia].
  - intros [k ->]. apply units_of_steps; nia.
Qed.

Lemma double_before n : 0 < n -> Units n ->
  Units (n - step_below n) /\ forall other, Units other -> other < n <-> other <= n - step_below n.
Proof.
  intros Hn Hunits%(units_test n Hn). destruct (step_below_spec n Hn) as (e & He & E & Hlow & Hhigh).
  rewrite E in *. assert (0 < 2 ^ e) by now apply Z.pow_pos_nonneg.
  apply Z.mod_divide in Hunits as [k ->]; [| lia]. replace (_ - _) with ((k - 1) * 2 ^ e) by lia.
  split; [apply units_of_steps; nia |]. intros other Hother. split; [| lia].
  apply (units_by_steps _ e He) in Hother as [[j ->] | [? ?]]; intros ?.
  - assert (j < k) by nia. nia.
  - assert (2 ^ 52 < k) by nia. nia.
Qed.

Lemma double_after n : 0 <= n -> let step := step_below (n + 1) in
  (Units n <-> n mod step = 0) /\
  (Units n -> Units (n + step) /\ forall other, Units other -> n < other -> n + step <= other).
Proof.
  intros Hn. destruct (step_below_spec (n + 1)) as (e & He & -> & Hlow & Hhigh); [lia |].
  assert (0 < 2 ^ e) by now apply Z.pow_pos_nonneg. cbv zeta. rewrite Z.mod_divide by lia.
  assert (Hsteps : Units n -> (2 ^ e | n)) by (intros [| ]%(units_by_steps _ e He); [easy | lia]).
  split; [split; [easy | intros [k ->]; apply units_of_steps; nia] |]. intros [k ->]%Hsteps.
  replace (_ + _) with ((k + 1) * 2 ^ e) by lia. split; [apply units_of_steps; nia |].
  intros other [[j ->] | [? ?]]%(units_by_steps _ e He) ?; [assert (k < j) by nia; nia | lia].
Qed.

Lemma gap_below_positive n : 0 < gap_below n.
Proof. apply Z.pow_pos_nonneg; lia. Qed.

(** Those facts for doubles of either sign. *)
Lemma gap_below_spec n :
  (Units (Z.abs n) <-> n mod gap_below n = 0) /\
  (Units (Z.abs n) -> Units (Z.abs (n - gap_below n)) /\
     forall other, Units (Z.abs other) -> other < n -> other <= n - gap_below n).
Proof.
  pose proof (gap_below_positive n) as Hgap. unfold gap_below in *.
  destruct (Z_lt_le_dec 0 n) as [Hn | Hn].
  - rewrite Z.max_l in * by lia. rewrite (Z.abs_eq n) by lia. split; [now apply units_test |].
    intros [Hbefore Hothers]%(double_before n Hn).
    assert (0 <= n - step_below n)
      by (destruct Hbefore as (a & e & [? ?] & ->); pose proof (Z.pow_pos_nonneg 2 e); nia).
    split; [now rewrite Z.abs_eq |]. intros other ?%Hothers. lia.
  - replace (Z.max _ _) with (- n + 1) in * by lia. rewrite !(Z.abs_neq n), Z.abs_neq by lia.
    destruct (double_after (- n)) as [Htest Hafter]; [lia |].
    split; [rewrite Htest, !Z.mod_divide by lia; apply Z.divide_opp_r |].
    intros [? Hothers]%Hafter. split; [now rewrite Z.opp_sub_distr |].
    intros other Hother ?. specialize (Hothers _ Hother). lia.
Qed.

Lemma as_score_mono m a b : (a <= b -> as_score m a <= as_score m b)%Q.
Proof.
  assert (H : forall a b, (a <= b -> signed_square a <= signed_square b)%Q).
  { clear. intros a b. unfold signed_square. do 2 apply Qabs_case; intros; nra. }
  intros Hab. destruct m; simpl; auto. specialize (H (1 - b) (1 - a))%Q. lra.
Qed.

Lemma is_rounded_up_spec m s d : is_rounded_up m s d = true <-> IsRoundedUp m s d.
Proof.
  unfold is_rounded_up, IsRoundedUp, IsDouble. generalize (Z.to_pos (2 ^ 1074)) as one. intros one.
  set (Double x := exists m e, (0 <= m < 2 ^ 53 /\ 0 <= e) /\ (Qabs x == m * 2 ^ e # one)%Q).
  assert (Hdouble : forall x, Double x <-> exists n, Units (Z.abs n) /\ (x == n # one)%Q).
  { intros x. split; [| intros (n & (a & e & ? & E) & Hx); exists a, e; now rewrite Hx, <- E].
    intros (a & e & [Ha He] & Hx). pose proof (Z.pow_pos_nonneg 2 e). revert Hx.
    apply Qabs_case; intros _ Hx; [exists (a * 2 ^ e) | exists (- (a * 2 ^ e))];
      (split; [exists a, e; rewrite ?Z.abs_opp, Z.abs_eq by nia; easy |]); [easy |].
    rewrite <- (Qopp_involutive x), Hx. reflexivity. }
  fold (Double d). change (_ /\ (s <= as_score m d)%Q /\ _) with
    (Double d /\ s <= as_score m d /\ forall x, Double x -> s <= as_score m x -> d <= x)%Q.
  clearbody Double. set (n := _ / _). destruct (gap_below_spec n) as [Htest Hbefore].
  rewrite !andb_true_iff, negb_true_iff, <- not_true_iff_false.
  rewrite Qeq_bool_iff, !Qle_bool_iff, Z.eqb_eq, <- Htest. split.
  - intros [[[Hd Hs] Hunits] Hbelow].
    split; [apply Hdouble; eauto |]. split; [easy |]. intros x (k & Hk & Hx)%Hdouble Hsx.
    rewrite Hd, Hx. apply le_over, Z.nlt_ge. intros Hlt%(proj2 (Hbefore Hunits) k Hk).
    apply Hbelow, (Qle_trans _ _ _ Hsx), as_score_mono. rewrite Hx. now apply le_over.
  - intros ((k & Hk & Hd)%Hdouble & Hs & Hleast).
    assert (E : n = k) by (unfold n; cbv [Qeq] in Hd; cbn [Qnum Qden] in Hd;
                           rewrite Hd; now apply Z.div_mul).
    rewrite E in *. split; [easy |]. intros H%Hleast.
    + rewrite Hd in H. apply le_over in H. pose proof (gap_below_positive k). lia.
    + apply Hdouble. eexists. now split; [apply (Hbefore Hk) |].
Qed.
